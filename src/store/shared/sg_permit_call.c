#include "store/shared/sg_permit_call.h"

#include "core/inspect/sg_host.h"
#include "store/sg_layout.h"
#include "store/sg_node.h"

#include <sg_scripts.h>


/* In microseconds. */
#define SG_MAX_ROUND_TRIP  250000
#define SG_ROUND_TRIP_STEP 10000

/* A worker has queues served no more often than once in so many ms. */
#define SG_MIN_SERVE_INTERVAL 8

#define SG_NO_DEADLINE (INT64_C(1) << 52)

/* Room for the values of an operation with a claim of the most limits. */
#define SG_PERMIT_OPERATION_SIZE                                               \
    (SG_OPERATION_SIZE                                                         \
     + (SG_TARGETS_MAX + 1) * (sizeof(sg_want_values_t) + SG_HOST_MAX + 3))


/* clang-format off */
typedef struct { SG_PERMIT_VALUES(SG_MEMBER) }  sg_permit_values_t;
typedef struct { SG_CLAIM_VALUES(SG_MEMBER) }   sg_claim_values_t;
typedef struct { SG_PERMIT_REPLY(SG_MEMBER) }   sg_permit_reply_t;
/* clang-format on */


static sg_script_t sg_permit_script = { SG_SCRIPT_PERMIT_OPS,
                                        .multi_op = true };

/* A moving average of this worker's calls, in microseconds. */
static uint64_t sg_round_trip;

/*
 * No release frees the places of a pace or a backoff.  So each reply tells when
 * a queue is due, and the worker makes a call then.
 */
static ngx_event_t      sg_serve_timer;
static sg_permit_call_t sg_serve_call;


static u_char *
sg_permit_pack_wants(u_char *p, const sg_permit_t *permit)
{
    size_t           i;
    sg_want_values_t values;

    for (i = 0; i < permit->n; i++) {
        values = permit->want[i].values;

        SG_WANT_VALUES(SG_PACK)
    }

    return p;
}


static u_char *
sg_permit_pack_claim(u_char *p, const sg_permit_t *permit)
{
    sg_claim_values_t values = { .holder = permit->holder,
                                 .weight = permit->weight,
                                 .from_batch = permit->from_batch,
                                 .round_trip = (int64_t) sg_round_trip };

    SG_CLAIM_VALUES(SG_PACK)

    return sg_permit_pack_wants(p, permit);
}


static u_char *
sg_permit_pack_values(u_char *p, const sg_permit_call_t *call)
{
    const sg_permit_t *permit = call->permit;

    sg_permit_values_t values = {
        .deadline = SG_NO_DEADLINE,
        .ttl = (int64_t) sg_node.conf->lease_ttl,
        .channel = sg_view(sg_node.conf->redis->channel),
    };

    if (permit) {
        values.may_wait = permit->may_wait;
        values.age = (int64_t) (sg_now_us() - permit->arrival);
        values.retry_after = (int64_t) permit->retry_after;
        values.id = permit->serial;
    }

    /* These could else run after the release, over a later connection. */

    if (permit && call->operation != SG_PERMIT_RELEASE) {
        values.deadline = (int64_t) call->call.deadline;
    }

    SG_PERMIT_VALUES(SG_PACK)

    return p;
}


static void
sg_permit_add_keys(sg_command_t *cmd, sg_str_t tag)
{
    static const char *const names[] = { "permits", "expiries", "waiting",
                                         "due", "unused" };

    size_t i;

    for (i = 0; i < sg_countof(names); i++) {
        sg_layout_plain_key(cmd, tag, names[i]);
    }

    if (!sg_str_eq(tag, SG_SHARED_TAG)) {
        sg_layout_plain_key(cmd, tag, "leases");
    }
}


static bool
sg_permit_encode(sg_redis_call_t *redis_call, sg_command_t *cmd)
{
    static u_char operation[SG_PERMIT_OPERATION_SIZE];

    size_t            i;
    u_char           *p = operation;
    ngx_uint_t        before = cmd->nkeys;
    sg_permit_call_t *call = (sg_permit_call_t *) redis_call;
    sg_permit_t      *permit = call->permit;
    bool              claims = permit && call->operation != SG_PERMIT_RELEASE;

    if (claims
        && (permit->released
            || (call->operation == SG_PERMIT_ACQUIRE
                && sg_node_is_recovering(permit->tag))))
    {
        return false;
    }

    sg_permit_add_keys(cmd, permit ? permit->tag : SG_SHARED_TAG);

    if (call->operation == SG_PERMIT_ACQUIRE) {
        cmd->features |= SG_FEATURE_ADMIT;

    } else if (call->operation == SG_PERMIT_RELEASE) {
        cmd->features |= SG_FEATURE_RELEASE;
    }

    *p++ = call->operation;
    *p++ = cmd->nkeys - before;

    p = sg_permit_pack_values(p, call);

    if (claims) {
        p = sg_permit_pack_claim(p, permit);

    } else {
        for (i = 0; permit && i < permit->n; i++) {
            *p++ = permit->want[i].result;
        }
    }

    sg_command_add(cmd, sg_str(operation, p - operation));

    return true;
}


static bool
sg_permit_submit(sg_permit_call_t *call, sg_permit_t *permit,
                 sg_permit_operation_e operation,
                 void (*done)(sg_redis_call_t *, redisReply *))
{
    *call = (sg_permit_call_t){
        .call = { &sg_permit_script, sg_permit_encode, done },
        .permit = permit,
        .operation = operation,
        .submitted = sg_now_us(),
    };

    call->pending = sg_redis_submit(
        sg_node.redis, permit ? permit->tag : SG_SHARED_TAG, &call->call);

    return call->pending;
}


bool
sg_permit_call_send(sg_permit_t *permit, sg_permit_operation_e operation,
                    void (*done)(sg_redis_call_t *, redisReply *))
{
    return sg_permit_submit(operation == SG_PERMIT_RELEASE ? &permit->release
                                                           : &permit->call,
                            permit, operation, done);
}


static void
sg_serve_after(int64_t ms)
{
    ngx_msec_t delay = ngx_max(ms, SG_MIN_SERVE_INTERVAL);

    if (ms == SG_UNKNOWN) {
        return;
    }

    /* ngx_add_timer() would keep a timer that is set for nearly that time. */

    sg_event_cancel(&sg_serve_timer);
    ngx_add_timer(&sg_serve_timer, delay);
}


/*
 * Starts are booked two round trips ahead, and a backoff does not stop those.
 * So one slow call, such as the first on a connection, must count for little.
 */
static void
sg_round_trip_note(uint64_t took)
{
    took = ngx_min(took, 2 * sg_round_trip + SG_ROUND_TRIP_STEP);
    took = ngx_min(took, SG_MAX_ROUND_TRIP);

    sg_round_trip = (3 * sg_round_trip + took) / 4;
}


bool
sg_permit_call_end(sg_permit_call_t *call, const redisReply *raw,
                   sg_permit_verdict_t *verdict)
{
    sg_str_t          text, *packed = &text;
    sg_permit_reply_t reply;
    uint64_t          took = sg_now_us() - call->submitted;

    call->pending = false;

    if (raw == NULL || raw->type != REDIS_REPLY_STRING
        || raw->len != SG_PACKED_SIZE(SG_PERMIT_REPLY))
    {
        return false;
    }

    text = sg_str(raw->str, raw->len);

    SG_PERMIT_REPLY(SG_UNPACK)

    sg_round_trip_note(took);

    if (call->permit == NULL || sg_str_eq(call->permit->tag, SG_SHARED_TAG)) {
        sg_serve_after(reply.serve_in);
    }

    *verdict = (sg_permit_verdict_t){ .state = reply.state,
                                      .position = reply.position,
                                      .delay = reply.delay,
                                      .retry_after = reply.delay,
                                      .waited = reply.waited };

    return (uint64_t) reply.state <= SG_PERMIT_GONE && reply.delay >= 0;
}


static void
sg_serve_done(sg_redis_call_t *call, redisReply *reply)
{
    sg_permit_verdict_t verdict;

    (void) sg_permit_call_end(&sg_serve_call, reply, &verdict);
}


static void
sg_serve(ngx_event_t *ev)
{
    if (sg_serve_call.pending) {
        return;
    }

    (void) sg_permit_submit(&sg_serve_call, NULL, SG_PERMIT_SERVE,
                            sg_serve_done);
}


void
sg_permit_calls_init(void)
{
    sg_event_init(&sg_serve_timer, sg_serve, ngx_cycle->log);
    sg_serve_timer.cancelable = 1;
}
