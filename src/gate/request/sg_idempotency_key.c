#include "gate/request/sg_idempotency_key.h"

#include "gate/request/sg_header.h"
#include "gate/request/sg_request_digest.h"
#include "jobs/sg_receipt.h"


#define SG_KEY_HEADER sg_literal("idempotency-key")


static sg_violation_t sg_invalid_key = {
    .code = SG_VALIDATION_FAILED,
    .message = "Idempotency-Key must be given once, with 1 to " ngx_value(
        SG_MAX_RECEIPT_KEY) " characters of printable ASCII.",
};


/* A session is no answer that could be lost, and each one is paid for. */
static bool
sg_idempotency_key_applies(sg_request_t *req)
{
    sg_route_conf_t *route = req->route;

    return route->idempotency.time && route->mode == SG_MODE_ON
           && route->dry_run == SG_DRY_RUN_OFF && req->identity == SG_PASSED
           && !sg_request_is_batch_input(req) && !sg_request_wants_session(req);
}


ngx_int_t
sg_idempotency_key_read(sg_request_t *req)
{
    char             key[SG_MAX_RECEIPT_KEY + 1];
    ngx_table_elt_t *h;
    sg_header_walk_t walk = sg_header_walk(&req->r->headers_in.headers);

    if (req->idempotency || !sg_idempotency_key_applies(req)) {
        return NGX_OK;
    }

    h = sg_header_next(&walk, SG_KEY_HEADER);
    if (h == NULL) {
        return NGX_OK;
    }

    req->idempotency = ngx_pcalloc(req->r->pool, sizeof(sg_idempotency_key_t));
    if (req->idempotency == NULL) {
        return NGX_ERROR;
    }

    if (sg_receipt_key(sg_view(h->value), key)
        && sg_header_next(&walk, SG_KEY_HEADER) == NULL)
    {
        req->idempotency->claim.key = sg_digest(sg_cstr(key));

    } else {
        req->idempotency->violation = &sg_invalid_key;
    }

    return NGX_OK;
}


void
sg_idempotency_key_claim(sg_request_t *req, sg_claim_t *claim)
{
    sg_repeat_claim_t *repeat = &req->idempotency->claim;

    if (req->idempotency->admitted || !sg_idempotency_key_applies(req)
        || !sg_request_digest(req, &repeat->request))
    {
        return;
    }

    repeat->price = req->cost;
    repeat->time = req->route->idempotency.time;
    repeat->starts_job = req->route->job_start != NULL;

    /*
     * The scrape is in progress for as long as its reservation is.  One whose
     * charge is counted only in the ledger gets a reservation of nothing.
     */

    if (!claim->priced) {
        claim->is_free = true;
        claim->cost = 0;
    }

    claim->priced = claim->reserve = true;
    claim->repeat = repeat;

    /* A node cannot tell by itself what has been paid for. */

    claim->redis_only |= sg_gate_conf(req->r)->store.failure
                         != SG_FAILURE_ALLOW;
}
