#include "gate/limits/sg_demand.h"

#include "nginx_hooks/sg_request_body.h"
#include "nginx_hooks/sg_time.h"
#include "store/sg_node.h"
#include "store/usage/sg_details.h"
#include "store/usage/sg_tallies.h"


/* Bodies that differ only after so many bytes are taken to be the same. */
#define SG_BODY_COMPARED 2048


/*
 * The last refusal on a connection, by its descriptor.  Open connections share
 * an entry only if the worker has more descriptors than there are entries.
 */
static struct {
    ngx_atomic_uint_t connection;
    uint64_t          name;
    uint64_t          time;
} sg_refused[4096];

#define sg_refused_on(c) sg_refused[(size_t) (c)->fd % sg_countof(sg_refused)]

#define sg_demand_counts(req)                                                  \
    (!sg_request_is_batch_input(req) && sg_request_has_workspace(req))

/* A batch that has ended, or that waits for something else, holds few or none. */
#define sg_inputs_hold_slots(admission)                                        \
    ((admission)->verdict.batch_slots * 10 > (admission)->claim.concurrency)


/* A fingerprint of the request as its client would send it again. */
static uint64_t
sg_retry_name(sg_request_t *req)
{
    u_char              body[SG_BODY_COMPARED];
    size_t              len;
    uint64_t            name = req->key->fingerprint;
    ngx_http_request_t *r = req->r;

    if (req->retry_name) {
        return req->retry_name;
    }

    len = sg_request_body_peek(r, req->sent_body, body, sizeof(body));

    /* A setter has changed the length, perhaps by a value that varies. */

    if (req->sent_body == NULL || len == 0) {
        name += (uint64_t) r->headers_in.content_length_n;
    }

    name = sg_fingerprint(name ^ r->method << 32, sg_view(r->unparsed_uri));

    if (req->params) {
        name = sg_fingerprint(name, sg_host_text(&req->params->host));
    }

    req->retry_name = sg_fingerprint(name, sg_str(body, len));

    return req->retry_name;
}


/* Counts the request if it repeats one that was refused. */
static bool
sg_demand_take_retry(sg_request_t *req)
{
    bool              retry;
    uint64_t          name, waited, refused_at = 0;
    sg_counts_t      *counts;
    ngx_connection_t *c = req->r->connection;

    if (!sg_retry_table_expects(&sg_node.zone->retries,
                                req->key->workspace->fingerprint,
                                sg_cached_now()))
    {
        return false;
    }

    name = sg_retry_name(req);

    /* The streams of a later HTTP share a connection among many clients. */

    if (req->r->http_version < NGX_HTTP_VERSION_20
        && sg_refused_on(c).connection == c->number
        && sg_refused_on(c).name == name)
    {
        refused_at = sg_refused_on(c).time;
    }

    retry = sg_retry_table_take(&sg_node.zone->retries, name, refused_at,
                                sg_zone_lock_now(sg_node.zone), &waited);
    sg_zone_unlock(sg_node.zone);

    counts = retry ? sg_tallies_open(req->key->workspace, 0, NULL) : NULL;

    if (counts) {
        sg_counts_add(counts, SG_TALLY_RETRIES, 1);
        sg_counts_add(counts, SG_TALLY_RETRY_MS, waited);
    }

    return retry;
}


static void
sg_demand_join_backlog(sg_request_t *req, const sg_admission_t *admission)
{
    int64_t      full = admission->claim.concurrency;
    int32_t      slots = sg_claim_slots(&admission->claim);
    sg_counts_t *counts = sg_tallies_open(req->key->workspace, 0, NULL);

    /* Some may be free, though too few for it. */

    if (slots > 1 && admission->verdict.in_use != SG_UNKNOWN) {
        full = ngx_min(admission->verdict.in_use, full);
    }

    /* A batch takes every slot that is free, so its slots are no demand. */

    full = ngx_max(full - admission->verdict.batch_slots, 0);

    if (counts) {
        sg_counts_add(counts, SG_TALLY_HINDERED, 1);
        sg_counts_add(counts, SG_TALLY_HINDERED_SLOTS, full);
    }

    req->hindered = 1;

    sg_details_add_backlog(req->key->workspace, slots);
}


void
sg_demand_note_verdict(sg_request_t *req, const sg_admission_t *admission)
{
    const sg_claim_t *claim = &admission->claim;
    bool              passed = admission->verdict.code == SG_PASSED;
    bool no_slot = admission->verdict.code == SG_CONCURRENCY_LIMIT_EXCEEDED;

    if (claim->slots == 0 || !(passed || no_slot) || !sg_demand_counts(req)) {
        return;
    }

    if (claim->queue_policy != SG_QUEUE_WAITING) {
        req->hindered = sg_demand_take_retry(req);
        req->behind_batch = no_slot && sg_inputs_hold_slots(admission);

        if (no_slot && !req->hindered) {
            sg_demand_join_backlog(req, admission);
        }
    }

    if (passed && req->hindered) {
        sg_details_add_backlog(req->key->workspace, -sg_claim_slots(claim));
    }
}


void
sg_demand_note_refusal(sg_request_t *req)
{
    uint64_t          name;
    ngx_connection_t *c = req->r->connection;

    if (!sg_demand_counts(req) || req->route->dry_run != SG_DRY_RUN_OFF) {
        return;
    }

    name = sg_retry_name(req);

    sg_refused_on(c).connection = c->number;
    sg_refused_on(c).name = name;
    sg_refused_on(c).time = sg_zone_lock_now(sg_node.zone);

    sg_retry_table_add(&sg_node.zone->retries, req->key->workspace->fingerprint,
                       name, sg_refused_on(c).time);
    sg_zone_unlock(sg_node.zone);
}
