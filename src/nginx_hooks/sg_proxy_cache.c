#include "nginx_hooks/sg_proxy_cache.h"

#include "nginx_hooks/sg_modules.h"
#include "nginx_hooks/sg_upstream.h"


void
sg_proxy_cache_ignore_conditions(ngx_http_request_t *r)
{
    /* A backend still gets them, from the list of headers. */

    r->headers_in.if_match = NULL;
    r->headers_in.if_none_match = NULL;
    r->headers_in.if_modified_since = NULL;
    r->headers_in.if_unmodified_since = NULL;
}


#if (NGX_HTTP_CACHE)

bool
sg_proxy_cache_is_on(ngx_conf_t *cf)
{
    ngx_module_t             *proxy;
    ngx_http_upstream_conf_t *conf;

    proxy = sg_module_find(cf, "ngx_http_proxy_module");
    if (proxy == NULL) {
        return false;
    }

    conf = ngx_http_conf_get_module_loc_conf(cf, (*proxy));

    return conf->cache > 0 && conf->buffering;
}


bool
sg_proxy_cache_stop_waiting(ngx_http_request_t *r)
{
    ngx_http_cache_t *c = r->cache;

    if (c == NULL || !c->waiting || !c->wait_event.timer_set) {
        return false;
    }

    ngx_del_timer(&c->wait_event);

    c->waiting = 0;
    r->main->blocked--;
    r->write_event_handler = ngx_http_request_empty_handler;

    return true;
}


static void
sg_proxy_cache_test_client(ngx_http_request_t *r)
{
    ngx_connection_t *c = r->connection;

    if ((c->error || c->read->pending_eof) && sg_proxy_cache_stop_waiting(r)) {
        ngx_http_finalize_request(r, NGX_HTTP_CLIENT_CLOSED_REQUEST);
        return;
    }

    ngx_http_block_reading(r);
}


void
sg_proxy_cache_watch_client(ngx_http_request_t *r)
{
    if (r->cache && r->read_event_handler == ngx_http_block_reading) {
        r->read_event_handler = sg_proxy_cache_test_client;
    }
}


bool
sg_proxy_cache_defer(ngx_http_request_t *r)
{
    if (!sg_upstream_is_live(r) || !r->upstream->cacheable
        || !r->upstream->buffering || r->cache == NULL || r->cache->updated)
    {
        return false;
    }

    /* nginx neither stores nor frees an entry that it takes for updated. */

    r->cache->updated = 1;
    sg_upstream_watch_end(r);

    return true;
}


/* What is not stored here is freed by nginx, right after. */
void
sg_proxy_cache_finish(ngx_http_request_t *r, bool store)
{
    r->cache->updated = 0;

    if (store && r->upstream->cacheable) {
        ngx_http_file_cache_update(r, r->upstream->pipe->temp_file);
    }
}

#else

bool
sg_proxy_cache_is_on(ngx_conf_t *cf)
{
    return false;
}


bool
sg_proxy_cache_stop_waiting(ngx_http_request_t *r)
{
    return false;
}


void
sg_proxy_cache_watch_client(ngx_http_request_t *r)
{
}


bool
sg_proxy_cache_defer(ngx_http_request_t *r)
{
    return false;
}


void
sg_proxy_cache_finish(ngx_http_request_t *r, bool store)
{
}

#endif
