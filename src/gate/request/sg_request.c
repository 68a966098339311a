#include "gate/request/sg_request.h"

#include "core/base/sg_free_list.h"
#include "gate/request/sg_inspect.h"
#include "gate/response/sg_settle.h"
#include "store/limits/sg_admission.h"
#include "store/limits/sg_credits.h"
#include "store/limits/sg_lease.h"
#include "store/limits/sg_queue.h"
#include "store/penalties/sg_pauses.h"


static sg_free_list_t sg_free_requests;


static void
sg_request_cleanup(void *data)
{
    sg_request_t *req = data;

    sg_queue_cancel(&req->admission);
    sg_inspect_close(req);
    sg_settle_close(req);
    sg_search_end(&req->first_search);

    ngx_http_set_ctx(req->r, NULL, ngx_http_scrapegate_module);
    sg_free_list_put(&sg_free_requests, req);
}


sg_request_t *
sg_request_find(ngx_http_request_t *r)
{
    sg_request_t       *req;
    ngx_pool_cleanup_t *cleanup;

    req = ngx_http_get_module_ctx(r, ngx_http_scrapegate_module);

    if (req || r != r->main || !(r->internal || r->filter_finalize)) {
        return req;
    }

    for (cleanup = r->pool->cleanup; cleanup; cleanup = cleanup->next) {
        if (cleanup->handler == sg_request_cleanup) {
            ngx_http_set_ctx(r, cleanup->data, ngx_http_scrapegate_module);
            return cleanup->data;
        }
    }

    return NULL;
}


sg_request_t *
sg_request_enter(ngx_http_request_t *r)
{
    sg_request_t       *req;
    ngx_pool_cleanup_t *cleanup;

    req = sg_request_find(r);

    if (req == NULL) {
        cleanup = ngx_pool_cleanup_add(r->pool, 0);
        req = cleanup
                  ? sg_free_list_get(&sg_free_requests, sizeof(sg_request_t))
                  : NULL;
        if (req == NULL) {
            return NULL;
        }

        cleanup->data = req;
        *req = (sg_request_t){ .r = r,
                               .in_use = SG_UNKNOWN,
                               .credits = SG_UNKNOWN };

        cleanup->handler = sg_request_cleanup;
        ngx_http_set_ctx(r, req, ngx_http_scrapegate_module);
    }

    req->route = sg_route_conf(r);

    return req;
}


bool
sg_request_is_rendered(sg_request_t *req)
{
    sg_setting_t *rendered = &req->route->rendered;

    return rendered->amount
           && (rendered->rules == NULL
               || (req->params && req->params->rendered));
}


bool
sg_request_upstream_live(ngx_http_request_t *r)
{
#if (NGX_HTTP_CACHE)
    if (r->cached) {
        return false;
    }
#endif

    return r->upstream && r->upstream->cleanup;
}


bool
sg_request_answer_has_body(ngx_http_request_t *r)
{
    ngx_uint_t status = r->headers_out.status;

    return !r->header_only && r->method != NGX_HTTP_HEAD
           && status >= NGX_HTTP_OK && status != NGX_HTTP_NO_CONTENT
           && status != NGX_HTTP_NOT_MODIFIED;
}
