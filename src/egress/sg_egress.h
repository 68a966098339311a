/*
 * One connection to the egress proxy.  It goes through these phases:
 *
 *   sg_egress_request.c   reads the head, and checks the ticket and the target
 *   sg_egress_connect.c   resolves the name, checks its addresses and connects
 *   sg_egress_relay.c     passes bytes both ways, or sends a refusal
 *
 * Each phase sets "on_event" and "on_timeout".  Every event of either socket
 * calls the first, which does whatever can be done.  A function that returns nothing
 * may have ended the connection and freed its state, so its caller must return
 * at once.
 */

#ifndef SG_EGRESS_H
#define SG_EGRESS_H

#include "core/proxy/sg_proxy_head.h"
#include "core/shm/sg_ticket_table.h"
#include "egress/sg_egress_conf.h"
#include "egress/sg_egress_buffer.h"
#include "nginx_hooks/sg_debug.h"


/* How many of a name's addresses are tried. */
#define SG_EGRESS_TRIES 4


typedef struct sg_egress_s sg_egress_t;

typedef void (*sg_egress_pt)(sg_egress_t *e);

/* The bytes that go in one direction. */
typedef struct {
    ngx_connection_t  *from; /* NULL once nothing more is to be read */
    ngx_connection_t  *to;   /* NULL once nothing more is to be sent */
    sg_egress_buffer_t unsent;
} sg_flow_t;

struct sg_egress_s {
    ngx_stream_session_t *s;
    sg_egress_conf_t     *conf;

    sg_egress_pt on_event;
    sg_egress_pt on_timeout;
    sg_egress_pt on_stop; /* for when its ticket may pass no more bytes */
    ngx_event_t  timer;
    ngx_msec_t   timeout;
    ngx_msec_t   deadline; /* on the clock of ngx_current_msec */

    unsigned has_ticket:1;
    unsigned counted_in_ticket:1; /* as one of its connections */
    unsigned has_status:1;
    unsigned tunnel:1;
    unsigned host_is_private:1;
    unsigned awaits_continue:1; /* the client may never send its body */
    unsigned interim_responses:4;
    unsigned answered:1; /* the client has been given a final status */

    sg_egress_code_e   status;
    sg_egress_ticket_t ticket;

    /* This connection's bytes.  It has a limit only if there is no ticket. */
    sg_byte_budget_t budget;

    sg_host_t host;
    uint16_t  port; /* 0 until the head has been read */

    ngx_resolver_ctx_t *resolving;
    sg_address_t        address[SG_EGRESS_TRIES];
    unsigned            addresses;
    unsigned            tries;
    ngx_connection_t   *peer;

    sg_egress_buffer_t head;     /* of the request, and then of a response */
    size_t             searched; /* of its bytes, for its end */
    sg_proxy_body_t    body;
    sg_flow_t          flow[SG_DIRECTIONS];
};


#define sg_egress_debug(e, ...)                                                \
    sg_debug((e)->s->connection->log, "egress: " __VA_ARGS__)

/* For a head, for connecting, and for a peer to close after the other has. */
#define sg_egress_short_timeout(e) ngx_min((e)->conf->timeout, 10000)

/* Starts the timeout anew, because bytes have been passed on. */
#define sg_egress_note_progress(e)                                             \
    ((e)->deadline = ngx_current_msec + (e)->timeout)


/* NULL without memory. */
sg_egress_t *sg_egress_create(ngx_stream_session_t *s, sg_egress_pt on_stop);

/*
 * How many connections one scrape may have now.  That falls as the worker's own
 * run out, so that greedy scrapes leave some for others.  It is 0 once no more
 * than a quarter is free, which is kept for the gate's clients.
 */
unsigned sg_egress_allowed_connections(void);

/* Has the socket's events call "on_event". */
void sg_egress_watch(sg_egress_t *e, ngx_connection_t *c);

/* Has "on_timeout" called after so many ms without progress. */
void sg_egress_set_timeout(sg_egress_t *e, ngx_msec_t timeout,
                           sg_egress_pt on_timeout);

void sg_egress_set_status(sg_egress_t *e, sg_egress_code_e status);

/*
 * Counts *n bytes, and lowers *n to those that may be passed on.  Returns false
 * if no more may follow, because of the limit or because the scrape has ended.
 */
bool sg_egress_take(sg_egress_t *e, sg_direction_e direction, size_t *n);

/* Stops resolving, closes the target's socket, and leaves the ticket. */
void sg_egress_drop_target(sg_egress_t *e);

/* Both close everything.  The second is for a lack of memory or the like. */
void sg_egress_end(sg_egress_t *e);
void sg_egress_fail(sg_egress_t *e);

#endif
