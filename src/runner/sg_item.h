/*
 * Sends one input of a batch through the gate, and says what to make of the answer.
 */

#ifndef SG_ITEM_H
#define SG_ITEM_H

#include "jobs/sg_job_ticket.h"
#include "jobs/sg_record.h"
#include "runner/sg_transfer.h"


typedef enum {
    SG_ITEM_DONE,       /* it has an outcome, which may be an error */
    SG_ITEM_FAILED,     /* and has attempts left */
    SG_ITEM_WAITS,      /* through no fault of its own */
    SG_ITEM_UNPAID,     /* the credits may only be reserved by others */
    SG_ITEM_STOPS_BATCH /* no other would fare better */
} sg_item_e;

typedef struct {
    const char        *url;
    json_t            *spec; /* the batch's */
    const sg_digest_t *secret;
    sg_job_ticket_t    ticket;
    sg_str_t           input;
    int                failures;

    sg_outcome_t outcome;
    char        *lines;
    size_t       size;
    char         code[64]; /* why it has no records */
    char         message[512];
} sg_item_t;

sg_item_e sg_item_scrape(sg_item_t *item, sg_transfer_t *t,
                         sg_goes_on_pt goes_on, void *data);

#endif
