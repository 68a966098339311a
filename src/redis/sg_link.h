/*
 * A worker's link to one server: an ordered, pipelined connection that
 * reconnects by itself.  It is written at the end of a pass of the event loop,
 * or on a busy worker of the next one, so that calls are sent together.
 *
 * Every call ends within the timeout.  When one does not get its reply in time,
 * all calls fail and the link refuses new ones at once, so a frozen Redis costs
 * one timeout.  The connection is kept, and the late replies are read and
 * discarded, so whatever is sent afterwards runs after what timed out.  If they
 * never come, the connection is dropped.  Each script gets a deadline as its
 * last argument, which keeps the calls left on that connection from running
 * later.
 *
 * "ncalls" counts the calls that the link has accepted and not yet ended or
 * given back.  Each is in "waiting" or in "sent", except while it is being
 * ended.
 */

#ifndef SG_LINK_H
#define SG_LINK_H

#include "redis/sg_probe.h"
#include "redis/sg_resolver.h"


typedef enum {
    SG_LINK_DOWN,
    SG_LINK_GREETING, /* connecting and logging in */
    SG_LINK_READY,
    SG_LINK_STALLED /* discarding the replies to calls that timed out */
} sg_link_state_e;

typedef struct sg_link_s sg_link_t;

/* The owner sets the first fields, and may read "state" and "available". */
struct sg_link_s {
    sg_redis_conf_t *conf;
    sg_role_e        role;
    void            *owner;

    /*
     * Is called whenever the link becomes ready.  Calls that it submits are
     * sent before those that were waiting.
     */
    void (*on_ready)(sg_link_t *link);

    /*
     * Is called when an attempt to connect has failed.  All handlers but
     * on_ready may be NULL.
     */
    void (*on_lost)(sg_link_t *link);

    /* May take over a call that got this error, and then returns true. */
    bool (*on_refusal)(sg_link_t *link, sg_redis_call_t *call, sg_str_t error);

    void (*on_message)(sg_link_t *link, sg_str_t message);

    /* Whether the keys of that hash tag are on its server. */
    bool (*serves)(sg_link_t *link, sg_str_t tag);

    sg_link_state_e state;

    /* It accepts calls.  This stays set while it connects, until that fails. */
    bool available;

    /*
     * The server may have been replaced or have lost data since the link was
     * last ready.
     */
    bool may_have_changed;

    /*
     * A heartbeat was answered with MOVED since the cluster's map was fetched.
     * That is the only sign that a quiet worker has of a primary's demotion.
     */
    bool lost_slot;

    uint64_t recovered; /* when it last became ready after that */

    sg_resolver_t resolver;
    sg_sockaddr_t address;
    sg_socket_t   socket;
    ngx_uint_t    next_address; /* which of the endpoint's to try next */
    ngx_uint_t    attempts;     /* to connect, since a call last succeeded */

    /* Replies still to come for the greeting or for calls that timed out. */
    ngx_uint_t unclaimed;

    sg_probe_t probe;
    uint64_t   greeted;
    uint64_t   quiet_until;

    ngx_queue_t waiting;
    ngx_queue_t sent;
    ngx_uint_t  ncalls;

    sg_redis_call_t heartbeat;
    bool            beating;

    ngx_event_t gather; /* decides when to flush */
    ngx_event_t flush;

    /*
     * The timeout of the oldest call.  It also keeps a stopping worker alive
     * until its calls have ended.
     */
    ngx_event_t deadline;

    /*
     * The next heartbeat or attempt to connect, or the end of a greeting's or a
     * stall's time.
     */
    ngx_event_t pulse;
};


#define sg_link_endpoint(link) (&(link)->resolver.endpoint)

/* The link starts with no server.  Calls wait for one, within the timeout. */
void sg_link_init(sg_link_t *link);

/*
 * Connects the link to that server, unless it already has it.  NULL disconnects
 * it.
 */
void sg_link_point(sg_link_t *link, const sg_endpoint_t *endpoint);

/* False if the link is not available or is full; "done" is then not called. */
bool sg_link_submit(sg_link_t *link, sg_redis_call_t *call);

/* Takes back a call that has not been sent, or returns NULL. */
sg_redis_call_t *sg_link_withdraw(sg_link_t *link);

/*
 * Sends the waiting calls, if that can be done without blocking, and
 * disconnects.
 */
void sg_link_close(sg_link_t *link);

#endif
