/*
 * The questions that stopping workers have for those that have replaced them,
 * in shared memory; sg_terms.h says why.  The caller does the locking.
 *
 * A question's place is free again at its "expires", so one that a killed
 * worker has left behind needs no repair.
 */

#ifndef SG_QUESTION_TABLE_H
#define SG_QUESTION_TABLE_H

#include "core/accounts/sg_accounts.h"


#define SG_QUESTIONS_MAX 64


/* A key of a workspace, or a dashboard user of it. */
typedef struct {
    sg_digest_t digest; /* of the key */
    bool        is_user;
    uint8_t     workspace_len;
    uint8_t     workspace[SG_ID_MAX];
} sg_caller_id_t;

/* What decides whether a caller may be charged once more. */
typedef struct {
    sg_code_e     code; /* the others are set only if it is SG_PASSED */
    int64_t       monthly_credits;
    int64_t       overage_credits;
    int64_t       billing_day;
    sg_ceilings_t ceilings; /* all zeroes if it has none */
} sg_terms_t;

typedef enum {
    SG_QUESTION_ASKED,
    SG_QUESTION_TAKEN,
    SG_QUESTION_ANSWERED
} sg_question_state_e;

typedef struct {
    uint64_t            serial; /* never repeats in one table */
    uint64_t            expires;
    sg_question_state_e state;
    sg_caller_id_t      caller;
    sg_terms_t          terms;
} sg_question_t;

/* Starts as all zeroes. */
typedef struct {
    uint64_t      serial;
    uint64_t      busy_until; /* no question expires later */
    sg_question_t question[SG_QUESTIONS_MAX];
} sg_question_table_t;


/* Both return NULL if there is no room, or no question to take. */
sg_question_t *sg_question_ask(sg_question_table_t  *table,
                               const sg_caller_id_t *caller, uint64_t expires,
                               uint64_t now);
sg_question_t *sg_question_take(sg_question_table_t *table, uint64_t now);

#endif
