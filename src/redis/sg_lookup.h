/*
 * Keeps the addresses of a server's name current, through nginx's resolver.
 * When a lookup fails, or there is no resolver, the last ones stay.
 */

#ifndef SG_LOOKUP_H
#define SG_LOOKUP_H

#include "redis/sg_endpoint.h"


typedef struct sg_lookup_s sg_lookup_t;

struct sg_lookup_s {
    sg_endpoint_t       endpoint;
    ngx_resolver_ctx_t *pending;
    void (*on_found)(sg_lookup_t *lookup); /* never from within a start */
    bool starting;
};


void sg_lookup_start(sg_lookup_t *lookup, ngx_resolver_t *resolver);
void sg_lookup_stop(sg_lookup_t *lookup);

bool sg_lookup_has(sg_lookup_t *lookup, sg_sockaddr_t *address);

#endif
