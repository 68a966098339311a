#include "redis/sg_endpoint.h"


bool
sg_endpoint_set(sg_endpoint_t *endpoint, sg_str_t host, ngx_int_t port)
{
    struct sockaddr_in  ipv4 = { .sin_family = AF_INET };
    struct sockaddr_in6 ipv6 = { .sin6_family = AF_INET6 };

    if (host.len == 0 || host.len >= sizeof(endpoint->host) || port < 0
        || port > UINT16_MAX)
    {
        return false;
    }

    *endpoint = (sg_endpoint_t){ .port = port };
    ngx_memcpy(endpoint->host, host.data, host.len);

    if (inet_pton(AF_INET, endpoint->host, &ipv4.sin_addr) == 1) {
        sg_endpoint_add(endpoint, (struct sockaddr *) &ipv4, sizeof(ipv4));

    } else if (inet_pton(AF_INET6, endpoint->host, &ipv6.sin6_addr) == 1) {
        sg_endpoint_add(endpoint, (struct sockaddr *) &ipv6, sizeof(ipv6));

    } else {
        endpoint->is_name = port != 0;
    }

    return true;
}


void
sg_endpoint_add(sg_endpoint_t *endpoint, struct sockaddr *sa, socklen_t len)
{
    sg_sockaddr_t *addr = &endpoint->addr[endpoint->naddrs];

    if (endpoint->naddrs < SG_ENDPOINT_MAX_ADDRS) {
        endpoint->naddrs++;
        addr->len = len;
        ngx_memcpy(&addr->sa, sa, len);
        ngx_inet_set_port(&addr->sa.sockaddr, endpoint->port);
    }
}


bool
sg_endpoint_eq(const sg_endpoint_t *a, const sg_endpoint_t *b)
{
    return a->port == b->port && ngx_strcmp(a->host, b->host) == 0;
}
