/*
 * Finds the terms that hold now for a caller who was admitted long ago.
 *
 * A session may outlast a reload.  Its worker then has the old accounts file,
 * in which a revoked key is still valid and a smaller plan still large.  So a
 * stopping worker puts the question into shared memory, where a new worker
 * finds it on its tick, searches, and leaves the answer.  If none does in time,
 * as when nginx quits or upgrades its binary, the stopping worker searches
 * itself.
 */

#ifndef SG_TERMS_H
#define SG_TERMS_H

#include "store/accounts/sg_directory.h"
#include "store/sg_zone.h"


typedef struct sg_terms_search_s sg_terms_search_t;

/* Starts as all zeroes.  Only "done" and "terms" are for its owner. */
struct sg_terms_search_s {
    void (*done)(sg_terms_search_t *search);
    sg_terms_t terms;

    sg_caller_id_t caller;
    sg_search_t    account;
    sg_waiter_t    waiter; /* for that search */
    sg_question_t *question;
    uint64_t       serial; /* of the question, whose place may be used again */
    uint64_t       deadline;
    ngx_event_t    timer;
};


/* Sets "terms" and calls "done", maybe before it returns. */
void sg_terms_find(sg_terms_search_t *search, const sg_key_t *key);

/* It does nothing to a search that is not under way. */
void sg_terms_cancel(sg_terms_search_t *search);

/* Each worker calls this on its tick. */
void sg_terms_answer_questions(void);

#endif
