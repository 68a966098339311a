/*
 * Keeps the addresses of a server's name current, through nginx's resolver.
 * When a lookup fails, or there is no resolver, the last ones stay.
 */

#ifndef SG_RESOLVER_H
#define SG_RESOLVER_H

#include "redis/sg_endpoint.h"


typedef struct sg_resolver_s sg_resolver_t;

struct sg_resolver_s {
    sg_endpoint_t       endpoint;
    ngx_resolver_ctx_t *pending;

    /*
     * Is called after a lookup has succeeded, but never from within
     * sg_resolver_start().
     */
    void (*on_found)(sg_resolver_t *resolver);

    bool starting;
};


void sg_resolver_start(sg_resolver_t *resolver, ngx_resolver_t *ngx_resolver);
void sg_resolver_stop(sg_resolver_t *resolver);

bool sg_resolver_has(sg_resolver_t *resolver, sg_sockaddr_t *address);

#endif
