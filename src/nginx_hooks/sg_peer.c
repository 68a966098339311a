#include "nginx_hooks/sg_peer.h"


typedef struct {
    ngx_http_upstream_srv_conf_t  *upstream;
    ngx_http_upstream_init_peer_pt init;
} sg_balancer_t;


static sg_balancer_t      *sg_balancers;
static ngx_http_handler_pt sg_peer_handler;


/* Only the upstreams in sg_balancers have this as their "peer.init". */
static ngx_int_t
sg_peer_init(ngx_http_request_t *r, ngx_http_upstream_srv_conf_t *us)
{
    sg_balancer_t *balancer = sg_balancers;

    while (balancer->upstream != us) {
        balancer++;
    }

    if (balancer->init(r, us) != NGX_OK) {
        return NGX_ERROR;
    }

    return sg_peer_handler(r);
}


ngx_int_t
sg_peer_install(ngx_cycle_t *cycle, ngx_http_handler_pt handler)
{
    ngx_uint_t                     i;
    ngx_http_upstream_srv_conf_t **us;
    ngx_http_upstream_main_conf_t *conf;

    conf = ngx_http_cycle_get_module_main_conf(cycle, ngx_http_upstream_module);
    us = conf->upstreams.elts;

    sg_peer_handler = handler;
    sg_balancers = ngx_palloc(cycle->pool,
                              conf->upstreams.nelts * sizeof(sg_balancer_t));
    if (sg_balancers == NULL) {
        return NGX_ERROR;
    }

    for (i = 0; i < conf->upstreams.nelts; i++) {
        sg_balancers[i] = (sg_balancer_t){ us[i], us[i]->peer.init };
        us[i]->peer.init = sg_peer_init;
    }

    return NGX_OK;
}


/* Each of the three walks returns the number of addresses that it has seen. */

static ngx_uint_t
sg_peer_walk_peers(ngx_http_upstream_rr_peers_t *peers, sg_peer_visit_pt visit,
                   void *data)
{
    ngx_uint_t                   n = 0;
    ngx_http_upstream_rr_peer_t *peer;

    for (; peers; peers = peers->next) {
        ngx_http_upstream_rr_peers_rlock(peers);

        for (peer = peers->peer; peer; peer = peer->next, n++) {
            visit(&(ngx_addr_t){ peer->sockaddr, peer->socklen, peer->name },
                  data);
        }

        ngx_http_upstream_rr_peers_unlock(peers);
    }

    return n;
}


static ngx_uint_t
sg_peer_walk_servers(ngx_array_t *servers, sg_peer_visit_pt visit, void *data)
{
    ngx_uint_t                  i, k, n = 0;
    ngx_http_upstream_server_t *server = servers->elts;

    for (i = 0; i < servers->nelts; i++) {
        for (k = 0; k < server[i].naddrs; k++, n++) {
            visit(&server[i].addrs[k], data);
        }
    }

    return n;
}


/*
 * A balancer of a third party may keep anything in "peer.data", so that is read
 * only where nginx itself takes it for a list of round-robin peers.
 */
static ngx_uint_t
sg_peer_walk(ngx_http_upstream_srv_conf_t *us, sg_peer_visit_pt visit,
             void *data)
{
#if (NGX_HTTP_UPSTREAM_ZONE)
    if (us->shm_zone) {
        return sg_peer_walk_peers(us->peer.data, visit, data);
    }
#endif

    if (us->peer.init_upstream == NULL) {
        return sg_peer_walk_peers(us->peer.data, visit, data);
    }

    return us->servers ? sg_peer_walk_servers(us->servers, visit, data) : 0;
}


void
sg_peer_walk_all(ngx_cycle_t *cycle, sg_peer_visit_pt visit, void *data)
{
    ngx_uint_t                     i;
    ngx_http_upstream_srv_conf_t **us;
    ngx_http_upstream_main_conf_t *conf;

    conf = ngx_http_cycle_get_module_main_conf(cycle, ngx_http_upstream_module);
    us = conf->upstreams.elts;

    for (i = 0; i < conf->upstreams.nelts; i++) {
        (void) sg_peer_walk(us[i], visit, data);
    }
}


/* The address is copied, because a zone may drop its server at any time. */
static void
sg_peer_take_if_named(ngx_addr_t *server, void *data)
{
    sg_peer_pin_t *pin = data;

    if (ngx_memn2cmp(server->name.data, pin->server.name.data, server->name.len,
                     pin->server.name.len)
        == 0)
    {
        ngx_memcpy(pin->server.sockaddr, server->sockaddr, server->socklen);
        pin->server.socklen = server->socklen;
    }
}


static void
sg_peer_set_handlers(ngx_peer_connection_t       *pc,
                     const ngx_peer_connection_t *from)
{
    pc->data = from->data;
    pc->get = from->get;
    pc->free = from->free;
    pc->notify = from->notify;

#if (NGX_SSL)
    pc->set_session = from->set_session;
    pc->save_session = from->save_session;
#endif
}


static ngx_int_t
sg_peer_get(ngx_peer_connection_t *pc, void *data)
{
    sg_peer_pin_t *pin = data;

    if (pin->tried) {
        sg_peer_set_handlers(pc, &pin->balancer);
        return pc->get(pc, pc->data);
    }

    pin->tried = true;

    pc->sockaddr = pin->server.sockaddr;
    pc->socklen = pin->server.socklen;
    pc->name = &pin->server.name;

    return NGX_OK;
}


/* Unless it is exclusive, this try is not one of those the balancer counts. */
static void
sg_peer_free(ngx_peer_connection_t *pc, void *data, ngx_uint_t state)
{
    sg_peer_pin_t *pin = data;

    pin->failed = state & NGX_PEER_FAILED;

    if (pin->exclusive) {
        pc->tries = 0;
    }
}


#if (NGX_SSL)

static ngx_int_t
sg_peer_set_session(ngx_peer_connection_t *pc, void *data)
{
    return NGX_OK;
}


static void
sg_peer_save_session(ngx_peer_connection_t *pc, void *data)
{
}

#endif


ngx_int_t
sg_peer_pin(ngx_http_request_t *r, sg_peer_pin_t *pin, ngx_str_t name,
            bool exclusive)
{
    ngx_uint_t             servers;
    ngx_peer_connection_t *pc = &r->upstream->peer;
    ngx_peer_connection_t  own = { .data = pin,
                                   .get = sg_peer_get,
                                   .free = sg_peer_free };

    *pin = (sg_peer_pin_t){
        .balancer = *pc,
        .server.sockaddr = ngx_palloc(r->pool, sizeof(ngx_sockaddr_t)),
        .server.name = { name.len, ngx_pstrdup(r->pool, &name) },
        .exclusive = exclusive,
    };

    if (pin->server.sockaddr == NULL || pin->server.name.data == NULL) {
        return NGX_ERROR;
    }

    servers = sg_peer_walk(r->upstream->upstream, sg_peer_take_if_named, pin);

    if (pin->server.socklen == 0) {
        return NGX_DECLINED;
    }

    /* The balancer has no other choice, and may have a connection open. */

    if (servers == 1) {
        return NGX_OK;
    }

#if (NGX_SSL)
    own.set_session = sg_peer_set_session;
    own.save_session = sg_peer_save_session;
#endif

    sg_peer_set_handlers(pc, &own);

    if (exclusive) {
        pc->tries = 1;
    }

    return NGX_OK;
}


ngx_str_t
sg_peer_name(ngx_http_request_t *r)
{
    ngx_http_upstream_t *u = r->upstream;

    if (u && u->state && u->state->peer) {
        return *u->state->peer;
    }

    return (ngx_str_t) ngx_string("");
}


ngx_str_t
sg_peer_upstream_name(ngx_http_request_t *r)
{
    u_char              *text;
    in_port_t            port;
    ngx_str_t           *host, none = ngx_string("");
    ngx_http_upstream_t *u = r->upstream;

    if (sg_peer_is_unlisted(r)) {
        host = &u->resolved->host;
        port = u->resolved->port;

    } else if (u && u->upstream) {
        host = &u->upstream->host;
        port = u->upstream->port;

    } else {
        return none;
    }

    text = ngx_pnalloc(r->pool, host->len + sizeof(":65535"));
    if (text == NULL) {
        return none;
    }

    return (ngx_str_t){ ngx_sprintf(text, "%V:%d", host, port) - text, text };
}


bool
sg_peer_is_unlisted(ngx_http_request_t *r)
{
    return r->upstream && r->upstream->resolved
           && r->upstream->upstream == NULL;
}
