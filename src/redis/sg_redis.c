#include "redis/sg_redis.h"

#include "os/sg_clock.h"


#define SG_REDIS_MAX_CALLS 65536
#define SG_REDIS_PATIENCE  2000 /* for a connection, after its timeout */
#define SG_REDIS_RETRY     250
#define SG_REDIS_HEARTBEAT 1000
#define SG_REDIS_QUIET     10000 /* between complaints about error replies */


typedef enum {
    SG_LINK_DOWN,
    SG_LINK_GREETING, /* connecting and logging in */
    SG_LINK_READY,
    SG_LINK_STALLED /* counting off the replies to calls that timed out */
} sg_link_state_e;

struct sg_redis_s {
    sg_socket_t      socket; /* first, so that its handlers can find the link */
    sg_redis_conf_t *conf;
    void (*on_ready)(void);

    sg_link_state_e state;
    bool            available; /* also while greeting, until that fails */
    ngx_uint_t      address;
    ngx_uint_t      attempts;  /* since the link last worked */
    ngx_uint_t      unclaimed; /* replies to the greeting or to failed calls */
    uint64_t        greeted;
    uint64_t        clock_offset; /* Redis's clock less ours; never too low */
    uint64_t        quiet_until;

    ngx_queue_t waiting;
    ngx_queue_t sent;
    ngx_uint_t  ncalls;

    sg_redis_call_t heartbeat;
    bool            beating;

    ngx_event_t flush;
    ngx_event_t deadline; /* keeps a stopping worker until its calls end */
    ngx_event_t pulse;    /* the next heartbeat, attempt or giving up */
};


#define sg_call_of(q) sg_container(q, sg_redis_call_t, queue)


static ngx_str_t *
sg_redis_name(sg_redis_t *redis)
{
    return &((ngx_addr_t *) redis->conf->addrs.elts)[redis->address].name;
}


/* ngx_add_timer() alone would ignore a small change. */
static void
sg_redis_arm(ngx_event_t *ev, ngx_msec_t delay)
{
    if (ev->timer_set) {
        ngx_del_timer(ev);
    }

    ngx_add_timer(ev, delay);
}


static void
sg_redis_finish(sg_redis_t *redis, sg_redis_call_t *call, redisReply *reply)
{
    if (--redis->ncalls == 0 && redis->deadline.timer_set) {
        ngx_del_timer(&redis->deadline);
    }

    call->done(call, reply);
}


static void
sg_queue_move(ngx_queue_t *to, ngx_queue_t *from)
{
    if (!ngx_queue_empty(from)) {
        ngx_queue_add(to, from);
        ngx_queue_init(from);
    }
}


/* The handlers may submit more calls, so the queue is set aside first. */
static void
sg_redis_fail_calls(sg_redis_t *redis, ngx_queue_t *calls)
{
    ngx_queue_t failed, *q;

    ngx_queue_init(&failed);
    sg_queue_move(&failed, calls);

    while (!ngx_queue_empty(&failed)) {
        q = ngx_queue_head(&failed);
        ngx_queue_remove(q);
        sg_redis_finish(redis, sg_call_of(q), NULL);
    }
}


static void
sg_redis_unavailable(sg_redis_t *redis, ngx_err_t err, const char *cause)
{
    if (redis->available) {
        ngx_log_error(NGX_LOG_ERR, ngx_cycle->log, err,
                      "scrapegate: Redis at %V is unavailable: %s",
                      sg_redis_name(redis), cause);
    }

    redis->available = false;

    sg_redis_fail_calls(redis, &redis->sent);
    sg_redis_fail_calls(redis, &redis->waiting);
}


/*
 * A link that was working gets one try at every address before its callers
 * are told: Redis may only have closed this one connection.
 */
static void
sg_redis_broken(sg_socket_t *s, ngx_err_t err, const char *cause)
{
    sg_redis_t *redis = (sg_redis_t *) s;

    if (redis->state == SG_LINK_READY) {
        ngx_log_error(NGX_LOG_WARN, ngx_cycle->log, err,
                      "scrapegate: reconnecting to Redis at %V: %s",
                      sg_redis_name(redis), cause);
    }

    redis->state = SG_LINK_DOWN;

    if (redis->available && redis->attempts < redis->conf->addrs.nelts) {
        sg_redis_arm(&redis->pulse, 0);
        sg_redis_fail_calls(redis, &redis->sent);

    } else {
        sg_redis_arm(&redis->pulse, SG_REDIS_RETRY);
        sg_redis_unavailable(redis, err, cause);
    }

    /* Last: "cause" may lie in a reply. */

    sg_socket_close(s);

    if (redis->attempts) {
        redis->address = (redis->address + 1) % redis->conf->addrs.nelts;
    }
}


static void
sg_redis_ready(sg_redis_t *redis)
{
    ngx_queue_t earlier;

    if (!redis->available) {
        ngx_log_error(NGX_LOG_WARN, ngx_cycle->log, 0,
                      "scrapegate: Redis at %V is available",
                      sg_redis_name(redis));
    }

    redis->state = SG_LINK_READY;
    redis->available = true;

    ngx_queue_init(&earlier);
    sg_queue_move(&earlier, &redis->waiting);
    redis->on_ready();
    sg_queue_move(&redis->waiting, &earlier);

    ngx_post_event(&redis->flush, &ngx_posted_events);
    sg_redis_arm(&redis->pulse, SG_REDIS_HEARTBEAT);
}


/* Redis read its clock after "asked", which makes the offset an upper bound. */
static bool
sg_redis_set_clock(sg_redis_t *redis, redisReply *time, uint64_t asked)
{
    if (time->type != REDIS_REPLY_ARRAY || time->elements != 2
        || time->element[0]->type != REDIS_REPLY_STRING
        || time->element[1]->type != REDIS_REPLY_STRING)
    {
        return false;
    }

    redis->clock_offset = strtoull(time->element[0]->str, NULL, 10) * 1000
                          + strtoull(time->element[1]->str, NULL, 10) / 1000 + 1
                          - asked;

    return true;
}


static void
sg_redis_greeted(sg_redis_t *redis, redisReply *reply)
{
    if (reply->type == REDIS_REPLY_ERROR) {
        sg_redis_broken(&redis->socket, 0, reply->str);

    } else if (--redis->unclaimed) {
        return;

    } else if (sg_redis_set_clock(redis, reply, redis->greeted)) {
        sg_redis_ready(redis);

    } else {
        sg_redis_broken(&redis->socket, 0, "unexpected reply to TIME");
    }
}


static void
sg_redis_refused(sg_redis_t *redis, sg_redis_call_t *call, const char *error)
{
    if (call->script && ngx_strncmp(error, "NOSCRIPT", 8) == 0) {
        call->script->loaded_on = 0;
        call->started = sg_now();
        ngx_queue_insert_tail(&redis->waiting, &call->queue);
        ngx_post_event(&redis->flush, &ngx_posted_events);
        return;
    }

    if (sg_now() >= redis->quiet_until) {
        redis->quiet_until = sg_now() + SG_REDIS_QUIET;

        ngx_log_error(NGX_LOG_ERR, ngx_cycle->log, 0,
                      "scrapegate: Redis at %V refused a call: %s",
                      sg_redis_name(redis), error);
    }

    /* Redis refuses a script before its first write, or not at all. */

    call->sent = false;

    sg_redis_finish(redis, call, NULL);
}


static void
sg_redis_reply(sg_socket_t *s, redisReply *reply)
{
    sg_redis_t  *redis = (sg_redis_t *) s;
    ngx_queue_t *q;

    if (redis->state == SG_LINK_GREETING) {
        sg_redis_greeted(redis, reply);
        return;
    }

    if (redis->state == SG_LINK_STALLED) {
        if (--redis->unclaimed == 0) {
            sg_redis_ready(redis);
        }

        return;
    }

    if (ngx_queue_empty(&redis->sent)) {
        sg_redis_broken(s, 0, "a reply that nothing asked for");
        return;
    }

    q = ngx_queue_head(&redis->sent);
    ngx_queue_remove(q);

    if (reply->type == REDIS_REPLY_ERROR) {
        sg_redis_refused(redis, sg_call_of(q), reply->str);
        return;
    }

    redis->attempts = 0;

    sg_redis_finish(redis, sg_call_of(q), reply);
}


static void
sg_redis_connect(sg_redis_t *redis)
{
    ngx_addr_t *addrs = redis->conf->addrs.elts;

    redis->state = SG_LINK_GREETING;
    redis->attempts++;
    redis->greeted = sg_now();

    sg_redis_arm(&redis->pulse, redis->conf->timeout + SG_REDIS_PATIENCE);

    if (sg_socket_open(&redis->socket, &addrs[redis->address]) != NGX_OK) {
        sg_redis_broken(&redis->socket, ngx_socket_errno, "connect() failed");
        return;
    }

    redis->unclaimed = sg_call_greet(redis->conf, &redis->socket.out);

    sg_socket_write(&redis->socket);
}


static void
sg_redis_flush(ngx_event_t *ev)
{
    sg_redis_t      *redis = ev->data;
    sg_redis_call_t *call;

    while (redis->state == SG_LINK_READY && !ngx_queue_empty(&redis->waiting)) {
        call = sg_call_of(ngx_queue_head(&redis->waiting));
        ngx_queue_remove(&call->queue);

        if (sg_call_write(call, &redis->socket,
                          call->started + redis->conf->timeout
                              + redis->clock_offset))
        {
            ngx_queue_insert_tail(&redis->sent, &call->queue);

        } else {
            sg_redis_finish(redis, call, NULL);
        }
    }

    if (redis->state == SG_LINK_READY) {
        sg_socket_write(&redis->socket);
    }
}


static void
sg_redis_deadline(ngx_event_t *ev)
{
    uint64_t     due, now;
    sg_redis_t  *redis = ev->data;
    ngx_queue_t *q;

    /* It may be this worker that was late, and the replies are there. */

    if (redis->state != SG_LINK_DOWN) {
        redis->socket.peer.connection->read->ready = 1;
        sg_socket_read(&redis->socket);
    }

    if (redis->ncalls == 0) {
        return;
    }

    q = ngx_queue_empty(&redis->sent) ? &redis->waiting : &redis->sent;
    due = sg_call_of(ngx_queue_head(q))->started + redis->conf->timeout;
    now = sg_now();

    if (due > now) {
        sg_redis_arm(ev, due - now);
        return;
    }

    if (redis->state == SG_LINK_READY) {
        redis->unclaimed = 0;

        for (q = redis->sent.next; q != &redis->sent; q = q->next) {
            redis->unclaimed++;
        }

        if (redis->unclaimed == 0) {
            sg_redis_fail_calls(redis, &redis->waiting);
            return;
        }

        redis->state = SG_LINK_STALLED;
        sg_redis_arm(&redis->pulse, SG_REDIS_PATIENCE);
    }

    sg_redis_unavailable(redis, 0, "no reply within the timeout");
}


static void
sg_redis_heartbeat_done(sg_redis_call_t *call, redisReply *reply)
{
    sg_redis_t *redis = sg_container(call, sg_redis_t, heartbeat);

    redis->beating = false;

    if (reply) {
        (void) sg_redis_set_clock(redis, reply, call->started);
    }
}


static void
sg_redis_pulse(ngx_event_t *ev)
{
    sg_redis_t *redis = ev->data;

    if (redis->state == SG_LINK_DOWN) {
        sg_redis_connect(redis);

    } else if (redis->state != SG_LINK_READY) {
        sg_redis_broken(&redis->socket, 0, "no reply within the timeout");

    } else {
        redis->beating = redis->beating
                         || sg_redis_submit(redis, &redis->heartbeat);
        sg_redis_arm(ev, SG_REDIS_HEARTBEAT);
    }
}


sg_redis_t *
sg_redis_open(sg_redis_conf_t *conf, void (*on_ready)(void))
{
    sg_redis_t *redis;
    ngx_event_t event = { .log = ngx_cycle->log };

    redis = ngx_pcalloc(ngx_cycle->pool, sizeof(sg_redis_t));
    if (redis == NULL) {
        return NULL;
    }

    redis->conf = conf;
    redis->on_ready = on_ready;
    redis->available = true;
    redis->socket.on_reply = sg_redis_reply;
    redis->socket.on_error = sg_redis_broken;
    redis->heartbeat.done = sg_redis_heartbeat_done;

    ngx_queue_init(&redis->waiting);
    ngx_queue_init(&redis->sent);

    event.data = redis;
    redis->flush = redis->deadline = redis->pulse = event;
    redis->flush.handler = sg_redis_flush;
    redis->deadline.handler = sg_redis_deadline;
    redis->pulse.handler = sg_redis_pulse;
    redis->pulse.cancelable = 1;

    sg_redis_connect(redis);

    return redis;
}


void
sg_redis_close(sg_redis_t *redis)
{
    sg_redis_flush(&redis->flush);
    sg_socket_close(&redis->socket);

    redis->state = SG_LINK_DOWN;
    redis->available = false;
}


bool
sg_redis_available(sg_redis_t *redis)
{
    return redis->available;
}


bool
sg_redis_submit(sg_redis_t *redis, sg_redis_call_t *call)
{
    if (!redis->available || redis->ncalls == SG_REDIS_MAX_CALLS) {
        return false;
    }

    call->sent = false;
    call->started = sg_now();

    ngx_queue_insert_tail(&redis->waiting, &call->queue);
    ngx_post_event(&redis->flush, &ngx_posted_events);

    redis->ncalls++;

    if (!redis->deadline.timer_set) {
        sg_redis_arm(&redis->deadline, redis->conf->timeout);
    }

    return true;
}
