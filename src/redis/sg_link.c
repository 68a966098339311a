#include "redis/sg_link.h"

#include "core/base/sg_assert.h"
#include "nginx_hooks/sg_debug.h"
#include "nginx_hooks/sg_event.h"
#include "os/sg_clock.h"


#define SG_LINK_MAX_CALLS 65536
#define SG_LINK_GRACE     2000 /* ms to keep a connection after a timeout */
#define SG_LINK_RETRY     250
#define SG_LINK_HEARTBEAT 1000
#define SG_LINK_QUIET     10000 /* ms between log lines about error replies */

/* One scrape has so many calls at a time at most: for a lease and a permit. */
#define SG_LINK_FEW_CALLS 2

#define SG_PROBE_TAG_SIZE  (1 + NGX_INT32_LEN)
#define SG_PROBE_TAG_TRIES 4096


#define sg_link_log(link, level, err, format, ...)                             \
    ngx_log_error(((link)->role == SG_ROLE_LISTENER ? NGX_LOG_INFO : (level)), \
                  ngx_cycle->log, err, "scrapegate: Redis at %s:%d " format,   \
                  sg_link_endpoint(link)->host,                                \
                  (int) sg_link_endpoint(link)->port, __VA_ARGS__)


/*
 * Sets a timer exactly. ngx_add_timer() ignores a small change to a running
 * timer.
 */
static void
sg_link_arm(ngx_event_t *ev, ngx_msec_t delay)
{
    if (ev->timer_set) {
        ngx_del_timer(ev);
    }

    ngx_add_timer(ev, delay);
}


static void
sg_link_set_state(sg_link_t *link, sg_link_state_e state)
{
    static const char *const roles[] = {
        [SG_ROLE_DATA] = "data",
        [SG_ROLE_LISTENER] = "listener",
        [SG_ROLE_DISCOVERY] = "discovery",
        [SG_ROLE_SENTINEL] = "sentinel",
    };

    static const char *const states[] = {
        [SG_LINK_DOWN] = "down",
        [SG_LINK_GREETING] = "greeting",
        [SG_LINK_READY] = "ready",
        [SG_LINK_STALLED] = "stalled",
    };

    if (link->state != state) {
        sg_debug(ngx_cycle->log, "redis %s link %p to %s:%d: %s -> %s",
                 roles[link->role], link, sg_link_endpoint(link)->host,
                 (int) sg_link_endpoint(link)->port, states[link->state],
                 states[state]);
    }

    link->state = state;
}


static void
sg_link_forget(sg_link_t *link)
{
    if (!sg_assert(link->ncalls > 0)) {
        return;
    }

    if (--link->ncalls > 0) {
        return;
    }

    sg_assert_only(ngx_queue_empty(&link->waiting)
                   && ngx_queue_empty(&link->sent));

    if (link->deadline.timer_set) {
        ngx_del_timer(&link->deadline);
    }
}


static void
sg_link_finish(sg_link_t *link, sg_redis_call_t *call, redisReply *reply)
{
    sg_link_forget(link);
    sg_call_end(call, reply, reply ? "replied" : "failed");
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
sg_link_fail_calls(sg_link_t *link, ngx_queue_t *calls)
{
    ngx_queue_t failed, *q;

    ngx_queue_init(&failed);
    sg_queue_move(&failed, calls);

    while (!ngx_queue_empty(&failed)) {
        q = ngx_queue_head(&failed);
        ngx_queue_remove(q);
        sg_link_finish(link, sg_call_of(q), NULL);
    }
}


static void
sg_link_unavailable(sg_link_t *link, ngx_err_t err, const char *cause)
{
    if (link->available && sg_link_endpoint(link)->host[0]) {
        sg_link_log(link, NGX_LOG_ERR, err, "is unavailable: %s", cause);
    }

    link->available = false;
    link->may_have_changed = true;

    sg_link_fail_calls(link, &link->sent);
    sg_link_fail_calls(link, &link->waiting);
}


/*
 * Closes the connection, and reconnects after "pause".  Calls that were sent
 * fail; the others wait for the next connection.
 */
static void
sg_link_hang_up(sg_link_t *link, ngx_msec_t pause)
{
    sg_link_set_state(link, SG_LINK_DOWN);

    sg_socket_close(&link->socket);
    sg_link_arm(&link->pulse, pause);
    sg_link_fail_calls(link, &link->sent);
}


/*
 * Handles a failed connection.  An available link tries each of the server's
 * addresses once before it fails its waiting calls, since Redis may only have
 * closed this one connection.
 */
static void
sg_link_broken(sg_socket_t *s, ngx_err_t err, const char *cause)
{
    sg_link_t *link = sg_container(s, sg_link_t, socket);
    bool       again = link->available
                 && link->attempts < sg_link_endpoint(link)->naddrs;

    if (again && link->state == SG_LINK_READY) {
        sg_link_log(link, NGX_LOG_WARN, err, "needs reconnecting: %s", cause);
    }

    if (!again) {
        sg_link_set_state(link, SG_LINK_DOWN);
        sg_link_unavailable(link, err, cause);
    }

    sg_link_hang_up(link, again ? 0 : SG_LINK_RETRY);

    if (!again && link->on_lost) {
        link->on_lost(link);
    }
}


static void
sg_link_ready(sg_link_t *link)
{
    ngx_queue_t earlier;

    if (!link->available) {
        sg_link_log(link, NGX_LOG_WARN, 0, "is %s", "available");
    }

    if (link->may_have_changed) {
        link->may_have_changed = false;
        link->recovered = sg_now();
    }

    sg_link_set_state(link, SG_LINK_READY);
    link->available = true;

    ngx_queue_init(&earlier);
    sg_queue_move(&earlier, &link->waiting);
    link->on_ready(link);
    sg_queue_move(&link->waiting, &earlier);

    ngx_post_event(&link->flush, &ngx_posted_events);
    sg_link_arm(&link->pulse, SG_LINK_HEARTBEAT);
}


/*
 * The hash tag of the probe's key, which in a cluster must be one that the
 * link's server has.  The search is bounded, since a server may have few slots
 * or none.  The probe is then redirected, and the next goes on searching.
 */
static sg_str_t
sg_link_probe_tag(sg_link_t *link, u_char buf[SG_PROBE_TAG_SIZE])
{
    sg_str_t   tag;
    ngx_uint_t tries;

    for (tries = 1; /* void */; tries++, link->probe.tag++) {
        tag = sg_str(buf, ngx_sprintf(buf, "~%uD", link->probe.tag) - buf);

        if (link->serves == NULL || link->serves(link, tag)
            || tries == SG_PROBE_TAG_TRIES)
        {
            return tag;
        }
    }
}


static void
sg_link_log_refusal(sg_link_t *link, const char *error)
{
    if (sg_now() >= link->quiet_until) {
        link->quiet_until = sg_now() + SG_LINK_QUIET;
        sg_link_log(link, NGX_LOG_ERR, 0, "refused a call: %s", error);
    }
}


static void
sg_link_greeted(sg_link_t *link, redisReply *reply)
{
    const char *cause = NULL;

    /*
     * The last reply is the probe's.  A sentinel's error for AUTH is ignored,
     * since it may need no password; if it needs one, the probe fails.
     */

    if (--link->unclaimed == 0) {
        cause = sg_probe_read(&link->probe, link->conf, link->role, reply,
                              link->greeted);

    } else if (reply->type == REDIS_REPLY_ERROR
               && link->role != SG_ROLE_SENTINEL) {
        cause = reply->str;

    } else if (sg_reply_has_strings(reply, 2)) {
        sg_probe_read_time(&link->probe, reply, link->greeted);
    }

    /*
     * Only the first cause of an outage is logged.  A Redis that is back and
     * refuses the login needs the operator, so that is logged as well.
     */

    if (reply->type == REDIS_REPLY_ERROR && cause && !link->available
        && !sg_error_is_outage(cause))
    {
        sg_link_log_refusal(link, cause);
    }

    if (cause) {
        sg_link_broken(&link->socket, 0, cause);

    } else if (link->unclaimed == 0) {
        if (link->role == SG_ROLE_DATA) {
            link->may_have_changed |= sg_probe_is_other_server(&link->probe,
                                                               reply);
        }

        sg_link_ready(link);
    }
}


static void
sg_link_refused(sg_link_t *link, sg_redis_call_t *call, const char *error)
{
    /*
     * Redis refuses a script before its first write or not at all, so the call
     * has had no effect.
     */

    call->sent = false;

    sg_link_forget(link);

    if (call->script && ngx_strncmp(error, "NOSCRIPT", 8) == 0) {
        sg_debug(ngx_cycle->log,
                 "redis call %p %s: NOSCRIPT, sending its source", call,
                 sg_call_name(call));

        /* Redis has most likely forgotten all scripts, with their variants. */

        link->socket.scripts = 0;

        if (sg_link_submit(link, call)) {
            return;
        }
    }

    if (call == &link->heartbeat
        && sg_probe_is_redirected(&link->probe, link->conf, error))
    {
        link->lost_slot |= ngx_strncmp(error, "MOVED", 5) == 0;
        sg_call_end(call, NULL, "refused");
        return;
    }

    if (link->on_refusal && link->on_refusal(link, call, sg_cstr(error))) {
        return;
    }

    if (sg_error_is_outage(error)) {
        sg_link_broken(&link->socket, 0, error);

    } else {
        sg_link_log_refusal(link, error);
    }

    sg_call_end(call, NULL, "refused");
}


/*
 * Hands a reply to the oldest sent call, or its elements to the calls of a
 * batch.  An error in place of a batch's list goes to each of its calls.
 */
static void
sg_link_deliver(sg_link_t *link, redisReply *reply)
{
    sg_redis_call_t *call = sg_call_of(ngx_queue_head(&link->sent));

    bool split = call->script && call->script->multi_op
                 && reply->type != REDIS_REPLY_ERROR
                 && (call->calls > 1 || reply->type == REDIS_REPLY_ARRAY);
    size_t      i, n = call->calls;
    ngx_uint_t  socket = link->socket.id;
    redisReply *own;

    if (split && (reply->type != REDIS_REPLY_ARRAY || reply->elements != n)) {
        sg_link_broken(&link->socket, 0, "an unexpected reply");
        return;
    }

    for (i = 0; i < n && link->socket.id == socket; i++) {
        if (!sg_assert(!ngx_queue_empty(&link->sent))) {
            sg_link_broken(&link->socket, 0, "an unexpected reply");
            return;
        }

        own = split ? reply->element[i] : reply;
        call = sg_call_of(ngx_queue_head(&link->sent));
        ngx_queue_remove(&call->queue);

        if (own->type == REDIS_REPLY_ERROR) {
            sg_link_refused(link, call, own->str);

        } else {
            link->attempts = 0;
            sg_link_finish(link, call, own);
        }
    }
}


static void
sg_link_reply(sg_socket_t *s, redisReply *reply)
{
    sg_link_t   *link = sg_container(s, sg_link_t, socket);
    ngx_queue_t *q;

    if ((link->state == SG_LINK_GREETING || link->state == SG_LINK_STALLED)
        && !sg_assert(link->unclaimed > 0))
    {
        sg_link_broken(s, 0, "an unexpected reply");
        return;
    }

    if (link->state == SG_LINK_GREETING) {
        sg_link_greeted(link, reply);
        return;
    }

    if (link->on_message && sg_reply_has_strings(reply, 3)) {
        link->on_message(
            link, sg_str(reply->element[2]->str, reply->element[2]->len));
        return;
    }

    if (link->state == SG_LINK_STALLED) {
        if (--link->unclaimed == 0) {
            sg_link_ready(link);
        }

        return;
    }

    if (ngx_queue_empty(&link->sent)) {
        sg_link_broken(s, 0, "a reply that nothing asked for");
        return;
    }

    q = ngx_queue_head(&link->sent);

    if (!sg_assert(sg_call_of(q)->replies > 0)) {
        sg_link_broken(s, 0, "an unexpected reply");
        return;
    }

    if (--sg_call_of(q)->replies) {
        return;
    }

    sg_link_deliver(link, reply);
}


static void
sg_link_connect(sg_link_t *link)
{
    u_char         tag[SG_PROBE_TAG_SIZE];
    sg_endpoint_t *endpoint = sg_link_endpoint(link);

    sg_resolver_start(&link->resolver, link->conf->resolver);

    if (endpoint->naddrs == 0) {
        if (endpoint->is_name
            && (link->attempts++ || link->resolver.pending == NULL)) {
            sg_link_unavailable(link, 0,
                                link->conf->resolver
                                    ? "its name is not found"
                                    : "its name needs \"resolver\"");
        }

        sg_link_arm(&link->pulse, SG_LINK_RETRY);
        return;
    }

    if (link->attempts++ || !sg_resolver_has(&link->resolver, &link->address)) {
        link->address = endpoint->addr[link->next_address++ % endpoint->naddrs];
    }

    sg_link_set_state(link, SG_LINK_GREETING);
    link->greeted = sg_now();

    sg_link_arm(&link->pulse, link->conf->timeout + SG_LINK_GRACE);

    if (sg_socket_open(&link->socket, &link->address) != NGX_OK) {
        sg_link_broken(&link->socket, ngx_socket_errno, "connect() failed");
        return;
    }

    link->unclaimed = sg_probe_greet(link->conf, link->role,
                                     sg_link_probe_tag(link, tag),
                                     &link->socket.out);

    sg_socket_write(&link->socket);
}


/*
 * Reconnects if the server's name no longer resolves to the address in use,
 * even if that still answers.
 */
static void
sg_link_found(sg_resolver_t *resolver)
{
    sg_link_t *link = sg_container(resolver, sg_link_t, resolver);

    if (!sg_resolver_has(resolver, &link->address)) {
        link->may_have_changed |= link->state != SG_LINK_DOWN;
        link->attempts = 0;
        sg_link_hang_up(link, 0);
    }
}


static void
sg_link_flush(ngx_event_t *ev)
{
    sg_link_t  *link = sg_container(ev, sg_link_t, flush);
    ngx_queue_t unsent;

    ngx_queue_init(&unsent);

    while (link->state == SG_LINK_READY && !ngx_queue_empty(&link->waiting)) {
        sg_calls_write(&link->waiting, &link->socket,
                       link->conf->timeout + link->probe.clock_offset,
                       &link->sent, &unsent);
        sg_link_fail_calls(link, &unsent);
    }

    if (link->state == SG_LINK_READY) {
        sg_socket_write(&link->socket);
    }
}


/*
 * On a busy worker, the flush comes after one more poll for events, which does
 * not block.  That doubles the size of the batches.  On a quiet one, the poll
 * would find nothing.
 */
static void
sg_link_gather(ngx_event_t *ev)
{
    sg_link_t *link = sg_container(ev, sg_link_t, gather);

    if (link->ncalls > SG_LINK_FEW_CALLS
        || !ngx_queue_empty(&ngx_posted_events)) {
        ngx_post_event(&link->flush, &ngx_posted_next_events);

    } else {
        sg_link_flush(&link->flush);
    }
}


static void
sg_link_deadline(ngx_event_t *ev)
{
    uint64_t     due, now;
    sg_link_t   *link = sg_container(ev, sg_link_t, deadline);
    ngx_queue_t *q;

    /*
     * Read first: the replies may have arrived in time while this worker was
     * busy.
     */

    if (link->state != SG_LINK_DOWN) {
        link->socket.peer.connection->read->ready = 1;
        link->socket.peer.connection->read->available = -1;
        sg_socket_read(&link->socket);
    }

    if (link->ncalls == 0) {
        return;
    }

    q = ngx_queue_empty(&link->sent) ? &link->waiting : &link->sent;

    if (!sg_assert(!ngx_queue_empty(q))) {
        return;
    }

    due = sg_call_of(ngx_queue_head(q))->started + link->conf->timeout;
    now = sg_now();

    if (due > now) {
        sg_link_arm(ev, due - now);
        return;
    }

    if (link->state == SG_LINK_READY) {
        link->unclaimed = 0;

        for (q = link->sent.next; q != &link->sent; q = q->next) {
            link->unclaimed += sg_call_of(q)->replies;
        }

        if (link->unclaimed == 0) {
            sg_link_fail_calls(link, &link->waiting);
            return;
        }

        sg_link_set_state(link, SG_LINK_STALLED);
        sg_link_arm(&link->pulse, SG_LINK_GRACE);
    }

    sg_link_unavailable(link, 0, "no reply within the timeout");
}


static bool
sg_link_heartbeat_encode(sg_redis_call_t *call, sg_command_t *cmd)
{
    u_char     tag[SG_PROBE_TAG_SIZE];
    sg_link_t *link = sg_container(call, sg_link_t, heartbeat);

    sg_probe_command(link->conf, link->role, sg_link_probe_tag(link, tag), cmd);

    return true;
}


static void
sg_link_heartbeat_done(sg_redis_call_t *call, redisReply *reply)
{
    sg_link_t  *link = sg_container(call, sg_link_t, heartbeat);
    const char *cause = reply ? sg_probe_read(&link->probe, link->conf,
                                              link->role, reply, call->started)
                              : NULL;

    link->beating = false;

    if (cause) {
        sg_link_broken(&link->socket, 0, cause);
    }
}


static void
sg_link_pulse(ngx_event_t *ev)
{
    sg_link_t *link = sg_container(ev, sg_link_t, pulse);

    if (link->state == SG_LINK_DOWN) {
        sg_link_connect(link);

    } else if (link->state != SG_LINK_READY) {
        sg_link_broken(&link->socket, 0, "no reply within the timeout");

    } else {
        link->beating = link->beating || sg_link_submit(link, &link->heartbeat);
        sg_link_arm(ev, SG_LINK_HEARTBEAT);

        sg_resolver_start(&link->resolver, link->conf->resolver);
        sg_link_found(&link->resolver);
    }
}


void
sg_link_init(sg_link_t *link)
{
    link->available = true;
    link->resolver.on_found = sg_link_found;
    link->socket = (sg_socket_t){ sg_link_reply, sg_link_broken,
                                  .conf = link->conf,
                                  .endpoint = sg_link_endpoint(link) };
    link->heartbeat = (sg_redis_call_t){ .encode = sg_link_heartbeat_encode,
                                         .done = sg_link_heartbeat_done };

    ngx_queue_init(&link->waiting);
    ngx_queue_init(&link->sent);

    sg_event_init(&link->gather, sg_link_gather, ngx_cycle->log);
    sg_event_init(&link->flush, sg_link_flush, ngx_cycle->log);
    sg_event_init(&link->deadline, sg_link_deadline, ngx_cycle->log);
    sg_event_init(&link->pulse, sg_link_pulse, ngx_cycle->log);
    link->pulse.cancelable = 1;
}


void
sg_link_point(sg_link_t *link, const sg_endpoint_t *endpoint)
{
    static const sg_endpoint_t none;

    endpoint = endpoint ? endpoint : &none;

    if (sg_endpoint_eq(sg_link_endpoint(link), endpoint)) {
        return;
    }

    sg_resolver_stop(&link->resolver);

    link->may_have_changed |= sg_link_endpoint(link)->host[0] != '\0';
    link->resolver.endpoint = *endpoint;
    link->attempts = 0;

    sg_link_hang_up(link, 0);
}


void
sg_link_close(sg_link_t *link)
{
    sg_link_flush(&link->flush);
    sg_socket_close(&link->socket);
    sg_resolver_stop(&link->resolver);

    sg_link_set_state(link, SG_LINK_DOWN);
    link->available = false;
}


sg_redis_call_t *
sg_link_withdraw(sg_link_t *link)
{
    ngx_queue_t *q = ngx_queue_head(&link->waiting);

    if (q == &link->waiting) {
        return NULL;
    }

    ngx_queue_remove(q);
    sg_link_forget(link);

    return sg_call_of(q);
}


bool
sg_link_submit(sg_link_t *link, sg_redis_call_t *call)
{
    if (!link->available || link->ncalls == SG_LINK_MAX_CALLS) {
        return false;
    }

    call->sent = false;
    call->started = sg_now();

    ngx_queue_insert_tail(&link->waiting, &call->queue);

    /*
     * A stopping worker closes connections between two passes of the event loop,
     * and an ordinary posted event would not end its next wait.
     */

    if (ngx_exiting) {
        ngx_post_event(&link->flush, &ngx_posted_next_events);

    } else if (!link->flush.posted) {
        ngx_post_event(&link->gather, &ngx_posted_events);
    }

    link->ncalls++;

    if (!link->deadline.timer_set) {
        sg_link_arm(&link->deadline, link->conf->timeout);
    }

    return true;
}
