/*
 * The Idempotency-Key of a scrape.  store/limits/repeats.lua decides what it
 * means for the scrape's admission and its charge.
 */

#ifndef SG_IDEMPOTENCY_KEY_H
#define SG_IDEMPOTENCY_KEY_H

#include "gate/request/sg_request.h"


struct sg_idempotency_key_s {
    sg_repeat_claim_t claim;
    sg_violation_t   *violation; /* NULL if the header is valid */
    bool              admitted;  /* one of the request's leases has it */
    bool              used; /* it has earned a charge, or has started a job */
};


/*
 * Once the caller is known: sets req->idempotency, if the request has the header
 * and its route honours that.  Returns NGX_ERROR without memory.
 */
ngx_int_t sg_idempotency_key_read(sg_request_t *req);

/* Adds the key to a workspace's claim that has been priced. */
void sg_idempotency_key_claim(sg_request_t *req, sg_claim_t *claim);

/* Whether it starts a job, and must not be settled before it has the id. */
#define sg_idempotency_key_awaits_job(req)                                     \
    ((req)->awaits_job_id && (req)->idempotency)

#endif
