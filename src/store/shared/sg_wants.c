#include "store/shared/sg_wants.h"

#include "store/sg_node.h"
#include "store/shared/sg_permit_call.h"


/* The most requests of one workspace that wait for one shared limit. */
#define SG_MAX_WAITING_OF_WORKSPACE 1000

/*
 * An input holds a slot of its batch while it waits for a target, and other
 * targets may need that.  So it waits only so many microseconds, and only with
 * as many others as the target takes in SG_INPUT_REFILL, in which the runner
 * replaces them.
 */
#define SG_INPUT_WAIT   2000000
#define SG_INPUT_REFILL 100000

#define SG_SECOND 1000000


/*
 * Scrapes do not all take the same time to reach their target.  So the pace is
 * slower by a 32nd, or by a 32nd of a second if that is less.
 */
int64_t
sg_target_interval(const sg_target_limit_t *limit)
{
    int64_t interval;

    if (limit->rate.count == 0) {
        return 0;
    }

    interval = (int64_t) (limit->rate.length * 1000 / limit->rate.count) + 1;

    return interval + ngx_min(interval, SG_SECOND) / 32;
}


static sg_want_values_t
sg_want_target(const sg_target_t *target, bool from_batch)
{
    int64_t concurrency = target->limit.concurrency;
    int64_t interval = sg_target_interval(&target->limit);
    int64_t urls = (int64_t) ngx_max(target->urls, 1);

    sg_want_values_t want = {
        .name = target->domain,
        .is_target = true,
        .slots = ngx_min(urls, SG_MAX_LEASE_SLOTS),
        .urls = urls,
        .concurrency = -1,
        .interval = interval,
        .backoff = target->limit.backoff,
        .wait = (int64_t) target->limit.wait * 1000,
        .max_waiting = SG_MAX_WAITING_OF_WORKSPACE,
    };

    /* One request closes a target for no longer than a backoff may. */

    want.duration = ngx_max(ngx_min(urls * interval, SG_MAX_BACKOFF), interval);

    if (concurrency) {
        want.concurrency = concurrency;
        want.slots = ngx_min(want.slots, concurrency);
    }

    if (from_batch) {
        want.wait = SG_INPUT_WAIT;
        want.max_waiting = 2 + concurrency / 8
                           + (interval ? SG_INPUT_REFILL / interval : 0);
    }

    return want;
}


static sg_want_values_t
sg_want_pool(const sg_pool_t *pool, int32_t slots)
{
    /* It never wants more than the pool has, or it could not pass even alone. */

    return (sg_want_values_t){
        .name = pool->tag,
        .slots = ngx_min(slots, ngx_max(pool->slots, 1)),
        .urls = slots,
        .concurrency = pool->slots,
        .wait = (int64_t) pool->wait * 1000,
        .max_waiting = SG_MAX_WAITING_OF_WORKSPACE,
    };
}


/* Moves the text to *p, and *p past it. */
static void
sg_wants_keep(sg_str_t *text, u_char **p)
{
    u_char *copy = *p;

    *p = sg_put(copy, *text);
    text->data = copy;
}


sg_permit_t *
sg_wants_create(const sg_permit_claim_t *claim)
{
    u_char      *p;
    sg_permit_t *permit;
    size_t       i, n = claim->targets.n + (claim->pool != NULL);
    size_t       size = sizeof(sg_permit_t) + n * sizeof(sg_want_t);

    for (i = 0; i < claim->targets.n; i++) {
        size += claim->targets.target[i].domain.len;
    }

    permit = ngx_calloc(size + claim->workspace->id.len, ngx_cycle->log);
    if (permit == NULL) {
        return NULL;
    }

    permit->n = n;
    permit->tag = SG_SHARED_TAG;
    permit->holder = claim->workspace->id;
    permit->weight = ngx_max(claim->workspace->limits.concurrency, 1);
    permit->from_batch = claim->from_batch;
    permit->urls = (int64_t) claim->targets.urls;
    permit->outcomes_unclear = claim->targets.has_single
                               && claim->targets.target[0].urls
                                      < claim->targets.urls;

    p = (u_char *) &permit->want[n];
    sg_wants_keep(&permit->holder, &p);

    for (i = 0; i < claim->targets.n; i++) {
        permit->want[i].values = sg_want_target(&claim->targets.target[i],
                                                claim->from_batch);
        sg_wants_keep(&permit->want[i].values.name, &p);
    }

    if (claim->pool) {
        permit->want[i].values = sg_want_pool(claim->pool, claim->pool_slots);

        if (!sg_node.conf->targets) {
            permit->tag = claim->pool->tag;
        }
    }

    return permit;
}


bool
sg_wants_pace(const sg_permit_t *permit)
{
    size_t i;

    for (i = 0; i < permit->n; i++) {
        if (permit->want[i].values.interval) {
            return true;
        }
    }

    return false;
}


/*
 * An answer does not say which of its outcomes is whose.  So a target counts as
 * throttling only if the request's other URLs cannot explain all such outcomes.
 * Otherwise a customer could stop any site by naming it beside one of their own.
 * Nor does it count as having answered if any such outcome may be its own.
 *
 * A URL in a list has one outcome, even if the answer has left it out.  A URL
 * that is in no list may have had them all, so beside a URL of another site
 * nothing is known.
 */
void
sg_wants_note_outcomes(sg_permit_t *permit, const sg_outcomes_t *outcomes)
{
    static const sg_outcomes_t none;

    size_t     i;
    int64_t    urls = 0, all = 0;
    sg_want_t *want;

    if (permit->outcomes_unclear) {
        outcomes = &none;
    }

    for (i = 0; i < SG_OUTCOMES; i++) {
        all += outcomes->count[i];
    }

    for (want = permit->want; want < permit->want + permit->n; want++) {
        urls += want->values.is_target ? want->values.urls : 0;
    }

    urls = ngx_max(urls, permit->urls);
    all = ngx_max(all, urls);

    for (want = permit->want; want < permit->want + permit->n; want++) {
        if (want->values.is_target
            && outcomes->throttled > all - want->values.urls) {
            want->result = SG_TARGET_THROTTLED;

        } else if (outcomes->throttled == 0
                   && (outcomes->count[SG_OUTCOME_OK] || outcomes->stated))
        {
            want->result = SG_TARGET_ANSWERED;

        } else {
            want->result = SG_TARGET_UNKNOWN;
        }
    }

    permit->retry_after = ngx_min((uint64_t) outcomes->retry_after * 1000,
                                  SG_MAX_BACKOFF);
}
