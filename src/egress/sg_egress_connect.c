#include "egress/sg_egress_connect.h"

#include "egress/sg_egress_listeners.h"
#include "egress/sg_egress_relay.h"


static void sg_connect_next(sg_egress_t *e, sg_egress_code_e failure);


static socklen_t
sg_connect_sockaddr(sg_egress_t *e, const sg_address_t *address,
                    ngx_sockaddr_t *sa)
{
    ngx_memzero(sa, sizeof(*sa));

    if (sg_address_is_ipv4(address)) {
        sa->sockaddr_in.sin_family = AF_INET;
        sa->sockaddr_in.sin_port = htons(e->port);
        ngx_memcpy(&sa->sockaddr_in.sin_addr, address->byte + 12, 4);

        return sizeof(sa->sockaddr_in);
    }

    sa->sockaddr_in6.sin6_family = AF_INET6;
    sa->sockaddr_in6.sin6_port = htons(e->port);
    ngx_memcpy(&sa->sockaddr_in6.sin6_addr, address->byte, 16);

    return sizeof(sa->sockaddr_in6);
}


ngx_str_t
sg_egress_peer_text(sg_egress_t *e, u_char buf[NGX_SOCKADDR_STRLEN])
{
    ngx_sockaddr_t sa;
    socklen_t      len = sg_connect_sockaddr(e, &e->address[e->tries - 1], &sa);

    return (ngx_str_t){
        ngx_sock_ntop(&sa.sockaddr, len, buf, NGX_SOCKADDR_STRLEN, 1), buf
    };
}


/*
 * A client that has closed its side before the target is reached has most likely
 * gone.  So nginx may take its connection for another.
 */
static void
sg_connect_check_client(sg_egress_t *e)
{
    ngx_connection_t *c = e->s->connection;

    ngx_reusable_connection(c, c->read->pending_eof);
}


/*
 * Also the handler while the name is resolved.  What the client sends meanwhile
 * stays in its socket.
 */
static void
sg_connect_on_event(sg_egress_t *e)
{
    int                         error = 0;
    socklen_t                   len = sizeof(error);
    ngx_connection_t           *c = e->s->connection, *peer = e->peer;
    ngx_stream_core_srv_conf_t *core;

    if (ngx_handle_read_event(c->read, 0) != NGX_OK) {
        sg_egress_fail(e);
        return;
    }

    if (peer == NULL || !peer->write->ready) {
        sg_connect_check_client(e);
        return;
    }

    ngx_reusable_connection(c, 0);

    if (getsockopt(peer->fd, SOL_SOCKET, SO_ERROR, &error, &len) == -1) {
        error = ngx_socket_errno;
    }

    if (error) {
        ngx_log_error(NGX_LOG_INFO, peer->log, error,
                      "scrapegate: connect() to the target failed");
        sg_connect_next(e, SG_EGRESS_TARGET_UNREACHABLE);
        return;
    }

    core = ngx_stream_get_module_srv_conf(e->s, ngx_stream_core_module);

    if (core->tcp_nodelay && ngx_tcp_nodelay(peer) != NGX_OK) {
        sg_connect_next(e, SG_EGRESS_TARGET_UNREACHABLE);
        return;
    }

    sg_egress_relay(e);
}


static void
sg_connect_on_timeout(sg_egress_t *e)
{
    sg_connect_next(e, SG_EGRESS_TARGET_TIMEOUT);
}


/* Tries the next address.  If there is none, it refuses with "failure". */
static void
sg_connect_next(sg_egress_t *e, sg_egress_code_e failure)
{
    u_char                text[NGX_SOCKADDR_STRLEN];
    ngx_str_t             name;
    ngx_sockaddr_t        sa;
    ngx_peer_connection_t pc;

    if (e->peer) {
        ngx_close_connection(e->peer);
        e->peer = NULL;
    }

    /* Or nginx could close this very client to get a connection. */

    ngx_reusable_connection(e->s->connection, 0);

    if (sg_egress_allowed_connections() == 0) {
        sg_egress_refuse(e, SG_EGRESS_PROXY_BUSY, NULL);
        return;
    }

    while (e->tries < e->addresses) {
        e->tries++;
        name = sg_egress_peer_text(e, text);

        pc = (ngx_peer_connection_t){ .sockaddr = &sa.sockaddr,
                                      .socklen = sg_connect_sockaddr(
                                          e, &e->address[e->tries - 1], &sa),
                                      .name = &name,
                                      .get = ngx_event_get_peer,
                                      .log = e->s->connection->log,
                                      .log_error = NGX_ERROR_INFO };

        sg_egress_debug(e, "connecting to %V", &name);

        switch (ngx_event_connect_peer(&pc)) {

        case NGX_OK:
        case NGX_AGAIN:
            e->peer = pc.connection;
            e->peer->log = e->peer->read->log = e->peer->write->log = pc.log;

            sg_egress_watch(e, e->peer);
            sg_egress_set_timeout(e, sg_egress_short_timeout(e),
                                  sg_connect_on_timeout);
            sg_connect_check_client(e);

            if (e->peer->write->ready) {
                ngx_post_event(e->peer->write, &ngx_posted_events);
            }

            return;

        default:
            failure = SG_EGRESS_TARGET_UNREACHABLE;
        }
    }

    sg_egress_refuse(e, failure, NULL);
}


static bool
sg_connect_is_allowed(sg_egress_t *e, const sg_address_t *address)
{
    ngx_sockaddr_t sa;
    socklen_t      len = sg_connect_sockaddr(e, address, &sa);

    if (sg_egress_listens_at(&sa, len)) {
        return false;
    }

    return sg_cidrs_contain(&e->conf->allow, address)
           || !(e->host_is_private || sg_address_is_private(address));
}


/* IPv4 comes first, because a host may lack a route for IPv6 and not know it. */
static bool
sg_connect_take_addresses(sg_egress_t *e, ngx_resolver_ctx_t *ctx)
{
    ngx_uint_t   i, round;
    sg_address_t address;

    for (round = 0; round < 2; round++) {
        for (i = 0; i < ctx->naddrs; i++) {
            address = sg_address_of(ctx->addrs[i].sockaddr);

            if (!sg_connect_is_allowed(e, &address)) {
                return false;
            }

            /* The last try is left for IPv6, in case IPv4 has no route. */

            if (sg_address_is_ipv4(&address) == (round == 0)
                && e->addresses < SG_EGRESS_TRIES - (round == 0))
            {
                e->address[e->addresses++] = address;
            }
        }
    }

    return true;
}


static void
sg_connect_not_resolved(sg_egress_t *e)
{
    sg_egress_refuse(e,
                     e->host_is_private ? SG_EGRESS_PRIVATE_ADDRESS
                                        : SG_EGRESS_NAME_NOT_RESOLVED,
                     NULL);
}


static void
sg_connect_on_resolved(ngx_resolver_ctx_t *ctx)
{
    sg_egress_t *e = ctx->data;

    if (ctx->state) {
        ngx_log_error(NGX_LOG_INFO, e->s->connection->log, 0,
                      "scrapegate: %V could not be resolved (%i: %s)",
                      &ctx->name, ctx->state,
                      ngx_resolver_strerror(ctx->state));
        sg_connect_not_resolved(e);
        return;
    }

    if (!sg_connect_take_addresses(e, ctx)) {
        sg_egress_refuse(e, SG_EGRESS_PRIVATE_ADDRESS, NULL);
        return;
    }

    ngx_resolve_name_done(ctx);
    e->resolving = NULL;

    sg_connect_next(e, SG_EGRESS_NAME_NOT_RESOLVED);
}


static void
sg_connect_resolve(sg_egress_t *e)
{
    ngx_resolver_ctx_t         *ctx;
    ngx_stream_core_srv_conf_t *core;

    core = ngx_stream_get_module_srv_conf(e->s, ngx_stream_core_module);
    ctx = ngx_resolve_start(core->resolver, NULL);

    if (ctx == NGX_NO_RESOLVER) {
        ngx_log_error(NGX_LOG_ERR, e->s->connection->log, 0,
                      "scrapegate: \"scrapegate_egress\" needs \"resolver\" in "
                      "the stream block to resolve %s",
                      e->host.text);
    }

    if (ctx == NULL || ctx == NGX_NO_RESOLVER) {
        sg_connect_not_resolved(e);
        return;
    }

    ctx->name = (ngx_str_t){ e->host.len, (u_char *) e->host.text };
    ctx->handler = sg_connect_on_resolved;
    ctx->data = e;
    ctx->timeout = core->resolver_timeout;

    e->resolving = ctx;
    sg_connect_check_client(e);
    sg_egress_set_timeout(e, core->resolver_timeout, sg_connect_not_resolved);

    /* On success the handler may have run already.  On failure ctx is freed. */

    if (ngx_resolve_name(ctx) != NGX_OK) {
        e->resolving = NULL;
        sg_connect_not_resolved(e);
    }
}


void
sg_egress_connect(sg_egress_t *e)
{
    sg_cidr_t literal;

    e->on_event = sg_connect_on_event;

    if (sg_cidr_parse(sg_host_text(&e->host), &literal) != NULL) {
        sg_connect_resolve(e);
        return;
    }

    if (!sg_connect_is_allowed(e, &literal.address)) {
        sg_egress_refuse(e, SG_EGRESS_PRIVATE_ADDRESS, NULL);
        return;
    }

    e->address[e->addresses++] = literal.address;
    sg_connect_next(e, SG_EGRESS_TARGET_UNREACHABLE);
}
