#include "store/limits/sg_lease.h"
#include "store/sg_rbtree.h"
#include "store/shared/sg_permit.h"

#include "core/base/sg_assert.h"
#include "nginx_hooks/sg_debug.h"
#include "nginx_hooks/sg_time.h"
#include "store/sg_node.h"
#include "store/shared/sg_permit_call.h"
#include "store/shared/sg_permit_local.h"
#include "store/shared/sg_wants.h"


/* After so many ms without a notice, a waiting permit asks again anyway. */
#define SG_PERMIT_RECHECK 1000

_Static_assert(SG_WAIT_ENTRY_TTL > 2 * SG_PERMIT_RECHECK,
               "a permit would lose its place in Redis between two tries");

#define sg_permit_of(q) sg_container(q, sg_permit_t, queue)

#define sg_permit_debug(permit, format, ...)                                   \
    sg_debug(ngx_cycle->log, "permit %uL: " format, (permit)->serial,          \
             __VA_ARGS__)


static void sg_permit_on_event(ngx_event_t *ev);

static ngx_queue_t       sg_permits;
static ngx_rbtree_t      sg_permits_by_serial;
static ngx_rbtree_node_t sg_permits_sentinel;


void
sg_permits_init(void)
{
    ngx_queue_init(&sg_permits);
    ngx_rbtree_init(&sg_permits_by_serial, &sg_permits_sentinel,
                    ngx_rbtree_insert_value);

    sg_permit_calls_init();
}


static void
sg_permit_register(sg_permit_t *permit)
{
    permit->serial = permit->want[0].record->serial;
    permit->node.key = (ngx_rbtree_key_t) permit->serial;
    permit->verdict.state = SG_PERMIT_GONE;

    sg_event_init(&permit->listener.event, sg_permit_on_event, ngx_cycle->log);

    ngx_rbtree_insert(&sg_permits_by_serial, &permit->node);
    ngx_queue_insert_tail(&sg_permits, &permit->queue);
}


sg_permit_t *
sg_permit_open(const sg_permit_claim_t *claim)
{
    sg_permit_t *permit = sg_wants_create(claim);

    if (permit == NULL) {
        return NULL;
    }

    if (!sg_permit_local_open(permit, claim->workspace->fingerprint)) {
        sg_zone_report_full("leases");
        ngx_free(permit);
        return NULL;
    }

    sg_permit_register(permit);

    return permit;
}


static void
sg_permit_free_if_done(sg_permit_t *permit)
{
    if (permit->closed && !permit->call.pending && !permit->release.pending) {
        ngx_free(permit);
    }
}


static void
sg_permit_close(sg_permit_t *permit)
{
    sg_permit_local_close(permit);

    ngx_rbtree_delete(&sg_permits_by_serial, &permit->node);
    ngx_queue_remove(&permit->queue);

    permit->closed = true;
    sg_permit_free_if_done(permit);
}


/* Cancels the permit's event, and listens for notices to that record, if any. */
static void
sg_permit_listen(sg_permit_t *permit, sg_lease_record_t *record)
{
    if (permit->listens) {
        sg_queue_unlisten(&permit->listener);
    }

    sg_event_cancel(&permit->listener.event);
    permit->listens = record != NULL;

    if (record) {
        sg_queue_listen(&permit->listener, record);
    }
}


/* Returns NGX_OK if the request may go on with the verdict now. */
static ngx_int_t
sg_permit_await(sg_permit_t *permit, bool from_redis)
{
    sg_permit_verdict_t *verdict = &permit->verdict;
    uint64_t             ms = (verdict->delay + 999) / 1000;
    bool                 waits = verdict->state == SG_PERMIT_WAITING;

    sg_permit_debug(permit, "%s says state:%d limit:%uz delay:%uL",
                    from_redis ? "Redis" : "this node", verdict->state,
                    verdict->position, ms);

    sg_permit_listen(permit, waits && !from_redis
                                 ? permit->want[verdict->position].record
                                 : NULL);

    if (permit->waits_since == 0
        && (waits || (verdict->state == SG_PERMIT_GRANTED && ms)))
    {
        permit->waits_since = sg_cached_now();
    }

    if (waits) {
        permit->waited_for_target |=
            permit->want[verdict->position].values.is_target;

        ngx_add_timer(&permit->listener.event, ngx_min(ms, SG_PERMIT_RECHECK));
        return NGX_AGAIN;
    }

    if (verdict->state != SG_PERMIT_GRANTED) {
        return NGX_OK;
    }

    /* One that Redis does not know is due at once: its renewal adds it. */

    permit->start = sg_now_us() + verdict->delay;
    permit->due = from_redis ? sg_now() + sg_renewal_period() : 0;

    if (ms == 0) {
        return NGX_OK;
    }

    ngx_add_timer(&permit->listener.event, ms);

    return NGX_AGAIN;
}


static ngx_int_t
sg_permit_decide_locally(sg_permit_t *permit)
{
    ngx_uint_t policy = SG_FAILURE_LOCAL;

    if (sg_node.redis) {
        policy = permit->from_batch ? SG_FAILURE_DENY : sg_node.conf->failure;
    }

    if (policy == SG_FAILURE_LOCAL) {
        sg_permit_local_try(permit);

    } else {
        permit->verdict = (sg_permit_verdict_t){
            .state = policy == SG_FAILURE_ALLOW ? SG_PERMIT_GRANTED
                                                : SG_PERMIT_GONE
        };

        sg_permit_local_follow(permit);
    }

    return sg_permit_await(permit, false);
}


static void
sg_permit_acquired(sg_redis_call_t *call, redisReply *reply)
{
    ngx_int_t           rc;
    sg_permit_verdict_t verdict;
    sg_permit_t        *permit = ((sg_permit_call_t *) call)->permit;
    bool valid = sg_permit_call_end(&permit->call, reply, &verdict);

    if (permit->released) {
        sg_permit_debug(permit, "%s",
                        "the request has ended before its verdict");
        sg_permit_free_if_done(permit);
        return;
    }

    if (valid && verdict.position < permit->n) {
        permit->verdict = verdict;
        permit->in_redis = verdict.state != SG_PERMIT_REFUSED;

        sg_permit_local_follow(permit);
        rc = sg_permit_await(permit, true);

    } else {
        permit->in_redis |= call->sent;
        rc = sg_permit_decide_locally(permit);
    }

    if (rc == NGX_OK) {
        sg_waiter_wake(permit->waiter);

    } else if (permit->notified && permit->verdict.state == SG_PERMIT_WAITING) {
        ngx_post_event(&permit->listener.event, &ngx_posted_events);
    }
}


static ngx_int_t
sg_permit_ask(sg_permit_t *permit)
{
    permit->notified = permit->call.pending;

    if (permit->call.pending
        || (sg_node.redis
            && sg_permit_call_send(permit, SG_PERMIT_ACQUIRE,
                                   sg_permit_acquired)))
    {
        return NGX_AGAIN;
    }

    return sg_permit_decide_locally(permit);
}


static void
sg_permit_on_event(ngx_event_t *ev)
{
    uint64_t     now;
    sg_permit_t *permit = sg_container(ev, sg_permit_t, listener.event);

    if (permit->verdict.state != SG_PERMIT_GRANTED) {
        if (sg_permit_ask(permit) == NGX_OK) {
            sg_waiter_wake(permit->waiter);
        }

        return;
    }

    /* A timer counts from nginx's cached time, and so may fire early. */

    now = sg_now_us();

    if (now + 1000 < permit->start) {
        ngx_add_timer(ev, (permit->start - now) / 1000);
        return;
    }

    sg_waiter_wake(permit->waiter);
}


ngx_int_t
sg_permit_acquire(sg_permit_t *permit, bool may_wait, sg_waiter_t *waiter)
{
    if (!sg_assert(permit->arrival == 0 && !permit->released)) {
        permit->verdict.state = SG_PERMIT_GONE;
        return NGX_OK;
    }

    permit->may_wait = may_wait;
    permit->arrival = sg_now_us();
    permit->verdict = (sg_permit_verdict_t){ .state = SG_PERMIT_WAITING };

    /* The node knows its own scrapes, even if Redis has lost its data. */

    if (sg_node.redis && sg_redis_available(sg_node.redis, permit->tag)
        && sg_permit_local_refuses(permit))
    {
        return NGX_OK;
    }

    if (sg_permit_ask(permit) == NGX_OK) {
        return NGX_OK;
    }

    sg_waiter_attach(waiter, &permit->waiter);

    return NGX_AGAIN;
}


uint64_t
sg_permit_limit_wait(const sg_permit_t *permit, uint64_t now)
{
    return permit->waits_since ? now - permit->waits_since : 0;
}


uint64_t
sg_permit_target_wait(const sg_permit_t *permit)
{
    return permit->waited_for_target ? permit->verdict.waited / 1000 : 0;
}


bool
sg_permit_is_late(const sg_permit_t *permit)
{
    return permit->verdict.state == SG_PERMIT_GRANTED && sg_wants_pace(permit)
           && sg_now_us() > permit->start + SG_PACE_TOLERANCE;
}


bool
sg_permits_on_message(sg_str_t message)
{
    u_char       own[SG_NODE_ID_LEN + 1];
    sg_str_t     id;
    uint64_t     serial;
    sg_permit_t *permit;

    if (!sg_str_skip(&message, sg_literal(SG_PERMIT_MESSAGE))) {
        return false;
    }

    (void) ngx_sprintf(own, "%016xL-", sg_node.zone->id);

    while (message.len) {
        id = sg_str_cut(&message, ' ');

        if (!sg_str_skip(&id, sg_str(own, sizeof(own)))
            || !sg_str_take_number(&id, UINT64_MAX, &serial))
        {
            continue;
        }

        permit = (sg_permit_t *) sg_rbtree_find(&sg_permits_by_serial,
                                                (ngx_rbtree_key_t) serial);

        if (permit && !permit->released
            && permit->verdict.state == SG_PERMIT_WAITING) {
            ngx_post_event(&permit->listener.event, &ngx_posted_events);
        }
    }

    return true;
}


static void
sg_permit_released(sg_redis_call_t *call, redisReply *reply)
{
    sg_permit_verdict_t verdict;
    sg_permit_t        *permit = ((sg_permit_call_t *) call)->permit;
    bool valid = sg_permit_call_end(&permit->release, reply, &verdict);

    sg_permit_debug(permit, "%s",
                    valid ? "Redis has confirmed its release"
                          : "its release will be retried");

    sg_waiter_wake(permit->waiter);

    if (valid) {
        sg_permit_close(permit);
    }
}


/* Its results are set.  Returns as sg_permit_release() does. */
static ngx_int_t
sg_permit_end(sg_permit_t *permit, sg_waiter_t *waiter)
{
    if (permit->waiter) {
        sg_waiter_cancel(permit->waiter);
    }

    permit->released = true;

    sg_permit_listen(permit, NULL);
    sg_permit_local_release(permit);

    if (!permit->in_redis && !permit->call.pending) {
        sg_permit_close(permit);
        return NGX_OK;
    }

    permit->due = sg_now() + sg_node.conf->lease_ttl
                  + sg_node.conf->redis->timeout;

    if (!sg_permit_call_send(permit, SG_PERMIT_RELEASE, sg_permit_released)) {
        return NGX_OK;
    }

    sg_waiter_attach(waiter, &permit->waiter);

    return NGX_AGAIN;
}


ngx_int_t
sg_permit_release(sg_permit_t *permit, const sg_outcomes_t *outcomes,
                  sg_waiter_t *waiter)
{
    if (!sg_assert(!permit->released)) {
        return NGX_OK;
    }

    sg_permit_debug(permit, "released, used:%d", outcomes != NULL);

    if (outcomes) {
        sg_wants_note_outcomes(permit, outcomes);
    }

    return sg_permit_end(permit, waiter);
}


bool
sg_permit_release_orphan(sg_lease_record_t *record)
{
    sg_permit_t *permit;

    permit = ngx_calloc(sizeof(sg_permit_t) + sizeof(sg_want_t),
                        ngx_cycle->log);
    if (permit == NULL) {
        return false;
    }

    /* Redis takes the last result for all further limits of the permit. */

    permit->n = 1;
    permit->want[0].record = record;
    permit->want[0].result = SG_TARGET_UNKNOWN;
    permit->tag = sg_lease_record_workspace(record);
    permit->in_redis = sg_node.redis && record->names_permit;

    sg_permit_register(permit);
    (void) sg_permit_end(permit, NULL);

    return true;
}


static void
sg_permit_renewed(sg_redis_call_t *call, redisReply *reply)
{
    sg_permit_verdict_t verdict;
    sg_permit_t        *permit = ((sg_permit_call_t *) call)->permit;

    if (!sg_permit_call_end(&permit->call, reply, &verdict)
        && !permit->released) {
        permit->due = 0;
    }

    sg_permit_free_if_done(permit);
}


static void
sg_permit_retry_release(sg_permit_t *permit, uint64_t now)
{
    if (permit->release.pending) {
        return;
    }

    if (permit->due < now) {
        sg_permit_debug(permit, "%s", "its release is given up");
        sg_permit_close(permit);

    } else {
        (void) sg_permit_call_send(permit, SG_PERMIT_RELEASE,
                                   sg_permit_released);
    }
}


void
sg_permits_renew(bool all)
{
    uint64_t     now;
    sg_permit_t *permit;
    ngx_queue_t *q, *next;

    if (ngx_queue_empty(&sg_permits)) {
        return;
    }

    now = sg_now();

    for (q = ngx_queue_head(&sg_permits); q != ngx_queue_sentinel(&sg_permits);
         q = next)
    {
        next = ngx_queue_next(q);
        permit = sg_permit_of(q);

        if (permit->released) {
            sg_permit_retry_release(permit, now);

        } else if (permit->verdict.state == SG_PERMIT_GRANTED
                   && (all || permit->due <= now) && !permit->call.pending
                   && sg_permit_call_send(permit, SG_PERMIT_RENEW,
                                          sg_permit_renewed))
        {
            permit->in_redis = true;
            permit->due = now + sg_renewal_period();
        }
    }
}


void
sg_permits_release_all(void)
{
    ngx_queue_t *q, *next;

    for (q = ngx_queue_head(&sg_permits); q != ngx_queue_sentinel(&sg_permits);
         q = next)
    {
        next = ngx_queue_next(q);

        if (!sg_permit_of(q)->released) {
            (void) sg_permit_release(sg_permit_of(q), &(sg_outcomes_t){ 0 },
                                     NULL);
        }
    }
}
