#include "egress/sg_egress_listeners.h"

#include <nginx.h>


static bool
sg_address_conf_is_egress(ngx_stream_addr_conf_t *address)
{
    sg_egress_conf_t *conf;

#if (nginx_version >= 1025005)
    ngx_stream_conf_ctx_t *server = address->default_server->ctx;
#else
    ngx_stream_conf_ctx_t *server = address->ctx;
#endif

    conf = server->srv_conf[ngx_stream_scrapegate_module.ctx_index];

    return conf->enabled;
}


/* One socket may serve several addresses, each with a server of its own. */
static bool
sg_listener_is_egress(ngx_listening_t *ls)
{
    ngx_uint_t             i;
    ngx_stream_port_t     *port = ls->servers;
    ngx_stream_in_addr_t  *ipv4 = port->addrs;
    ngx_stream_in6_addr_t *ipv6 = port->addrs;

    for (i = 0; i < port->naddrs; i++) {
        if (sg_address_conf_is_egress(ls->sockaddr->sa_family == AF_INET6
                                          ? &ipv6[i].conf
                                          : &ipv4[i].conf))
        {
            return true;
        }
    }

    return false;
}


/* Only an address of this host can be bound.  In doubt, it counts as one. */
static bool
sg_address_is_own(ngx_sockaddr_t address, socklen_t len)
{
    bool         own;
    ngx_socket_t fd = ngx_socket(address.sockaddr.sa_family, SOCK_DGRAM, 0);

    if (fd == (ngx_socket_t) -1) {
        return true;
    }

    ngx_inet_set_port(&address.sockaddr, 0);

    own = bind(fd, &address.sockaddr, len) == 0
          || ngx_socket_errno != EADDRNOTAVAIL;

    (void) ngx_close_socket(fd);

    return own;
}


bool
sg_egress_listens_at(const ngx_sockaddr_t *target, socklen_t len)
{
    ngx_uint_t       i;
    ngx_listening_t *ls = ngx_cycle->listening.elts;
    in_port_t port = ngx_inet_get_port((struct sockaddr *) &target->sockaddr);

    for (i = 0; i < ngx_cycle->listening.nelts; i++) {
        if (ls[i].handler == ngx_stream_init_connection
            && ngx_inet_get_port(ls[i].sockaddr) == port
            && sg_listener_is_egress(&ls[i]))
        {
            return sg_address_is_own(*target, len);
        }
    }

    return false;
}
