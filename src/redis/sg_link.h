/*
 * A worker's link to one server: an ordered, pipelined connection that is
 * written in every other pass of the event loop at most, and kept up.
 *
 * Every call ends within the timeout.  When one does not get its reply in
 * time, all calls fail and the link refuses new ones at once, so a frozen
 * Redis costs one timeout.  The connection is kept, and the late replies are
 * counted off: whatever is sent afterwards runs after what timed out.  If they
 * never come the connection is dropped, and the deadline that each script gets
 * as its last argument keeps what was left on it from running later.
 */

#ifndef SG_LINK_H
#define SG_LINK_H

#include "redis/sg_call.h"
#include "redis/sg_resolver.h"


typedef enum {
    SG_LINK_DOWN,
    SG_LINK_GREETING, /* connecting and logging in */
    SG_LINK_READY,
    SG_LINK_STALLED /* counting off the replies to calls that timed out */
} sg_link_state_e;

typedef struct sg_link_s sg_link_t;

/* The owner sets the first fields, and may read "state" and "available". */
struct sg_link_s {
    sg_redis_conf_t *conf;
    sg_role_e        role;
    void            *owner;

    /* Whenever it begins to work, before any call is sent. */
    void (*on_ready)(sg_link_t *link);

    /* When an attempt to connect has failed.  All but on_ready may be NULL. */
    void (*on_lost)(sg_link_t *link);

    /* May take over a call that got this error, and then returns true. */
    bool (*on_refusal)(sg_link_t *link, sg_redis_call_t *call, sg_str_t error);

    void (*on_message)(sg_link_t *link, sg_str_t message);

    sg_link_state_e state;
    bool            available; /* also while greeting, until that fails */
    bool     may_have_changed; /* the server may not be the one it last knew */
    uint64_t recovered;        /* when it last began to work after that */

    sg_resolver_t resolver;
    sg_sockaddr_t address;
    sg_socket_t   socket;
    ngx_uint_t    next_address; /* among the addresses */
    ngx_uint_t    attempts;     /* since the link last worked */
    ngx_uint_t    unclaimed;    /* replies to the greeting or to failed calls */
    uint64_t      server; /* its run_id in short; 0 before the first greeting */
    uint64_t      greeted;
    uint64_t      clock_offset; /* Redis's clock less ours; never too low */
    uint64_t      quiet_until;

    ngx_queue_t waiting;
    ngx_queue_t sent;
    ngx_uint_t  ncalls;

    sg_redis_call_t heartbeat;
    bool            beating;

    ngx_event_t flush;
    ngx_event_t deadline; /* keeps a stopping worker until its calls end */
    ngx_event_t pulse;    /* the next heartbeat, attempt or giving up */
};


#define sg_link_endpoint(link) (&(link)->resolver.endpoint)

/* It has no server yet: calls wait for one, within the timeout. */
void sg_link_init(sg_link_t *link);

/* Moves it to that server, unless it is there; or with NULL, to none. */
void sg_link_point(sg_link_t *link, const sg_endpoint_t *endpoint);

/* False if the link is not available or is full; "done" is then not called. */
bool sg_link_submit(sg_link_t *link, sg_redis_call_t *call);

/* Takes back a call that has not been sent, or returns NULL. */
sg_redis_call_t *sg_link_withdraw(sg_link_t *link);

/* Sends what is waiting, if that can be done at once, and hangs up. */
void sg_link_close(sg_link_t *link);

#endif
