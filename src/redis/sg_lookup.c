#include "redis/sg_lookup.h"


#define SG_LOOKUP_TIMEOUT 3000


static void
sg_lookup_done(ngx_resolver_ctx_t *ctx)
{
    bool         found = ctx->state == NGX_OK && ctx->naddrs;
    ngx_uint_t   i;
    sg_lookup_t *lookup = ctx->data;

    if (found) {
        lookup->endpoint.naddrs = 0;

        for (i = 0; i < ctx->naddrs; i++) {
            sg_endpoint_add(&lookup->endpoint, ctx->addrs[i].sockaddr,
                            ctx->addrs[i].socklen);
        }
    }

    sg_lookup_stop(lookup);

    if (found && !lookup->starting) {
        lookup->on_found(lookup);
    }
}


void
sg_lookup_start(sg_lookup_t *lookup, ngx_resolver_t *resolver)
{
    ngx_resolver_ctx_t *ctx;

    if (resolver == NULL || !lookup->endpoint.is_name || lookup->pending) {
        return;
    }

    ctx = lookup->pending = ngx_resolve_start(resolver, NULL);
    if (ctx == NULL) {
        return;
    }

    ctx->name = (ngx_str_t){ ngx_strlen(lookup->endpoint.host),
                             (u_char *) lookup->endpoint.host };
    ctx->handler = sg_lookup_done;
    ctx->data = lookup;
    ctx->timeout = SG_LOOKUP_TIMEOUT;
    ctx->cancelable = 1;

    lookup->starting = true;

    if (ngx_resolve_name(ctx) != NGX_OK) {
        lookup->pending = NULL;
    }

    lookup->starting = false;
}


void
sg_lookup_stop(sg_lookup_t *lookup)
{
    if (lookup->pending) {
        ngx_resolve_name_done(lookup->pending);
        lookup->pending = NULL;
    }
}


bool
sg_lookup_has(sg_lookup_t *lookup, sg_sockaddr_t *address)
{
    ngx_uint_t     i;
    sg_sockaddr_t *known = lookup->endpoint.addr;

    for (i = 0; i < lookup->endpoint.naddrs; i++) {
        if (ngx_cmp_sockaddr(&known[i].sa.sockaddr, known[i].len,
                             &address->sa.sockaddr, address->len, 1)
            == NGX_OK)
        {
            return true;
        }
    }

    return false;
}
