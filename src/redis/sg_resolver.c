#include "redis/sg_resolver.h"


#define SG_RESOLVER_TIMEOUT 3000


static void
sg_resolver_done(ngx_resolver_ctx_t *ctx)
{
    bool           found = ctx->state == NGX_OK && ctx->naddrs;
    ngx_uint_t     i;
    sg_resolver_t *resolver = ctx->data;

    if (found) {
        resolver->endpoint.naddrs = 0;

        for (i = 0; i < ctx->naddrs; i++) {
            sg_endpoint_add(&resolver->endpoint, ctx->addrs[i].sockaddr,
                            ctx->addrs[i].socklen);
        }
    }

    sg_resolver_stop(resolver);

    if (found && !resolver->starting) {
        resolver->on_found(resolver);
    }
}


void
sg_resolver_start(sg_resolver_t *resolver, ngx_resolver_t *ngx_resolver)
{
    ngx_resolver_ctx_t *ctx;

    if (ngx_resolver == NULL || !resolver->endpoint.is_name
        || resolver->pending) {
        return;
    }

    ctx = resolver->pending = ngx_resolve_start(ngx_resolver, NULL);
    if (ctx == NULL) {
        return;
    }

    ctx->name = (ngx_str_t){ ngx_strlen(resolver->endpoint.host),
                             (u_char *) resolver->endpoint.host };
    ctx->handler = sg_resolver_done;
    ctx->data = resolver;
    ctx->timeout = SG_RESOLVER_TIMEOUT;
    ctx->cancelable = 1;

    resolver->starting = true;

    if (ngx_resolve_name(ctx) != NGX_OK) {
        resolver->pending = NULL;
    }

    resolver->starting = false;
}


void
sg_resolver_stop(sg_resolver_t *resolver)
{
    if (resolver->pending) {
        ngx_resolve_name_done(resolver->pending);
        resolver->pending = NULL;
    }
}


bool
sg_resolver_has(sg_resolver_t *resolver, sg_sockaddr_t *address)
{
    ngx_uint_t     i;
    sg_sockaddr_t *known = resolver->endpoint.addr;

    for (i = 0; i < resolver->endpoint.naddrs; i++) {
        if (ngx_cmp_sockaddr(&known[i].sa.sockaddr, known[i].len,
                             &address->sa.sockaddr, address->len, 1)
            == NGX_OK)
        {
            return true;
        }
    }

    return false;
}
