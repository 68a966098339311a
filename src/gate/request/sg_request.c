#include "gate/request/sg_request.h"

#include "core/base/sg_free_list.h"
#include "nginx_hooks/sg_phases.h"


/* It must never get a slot or a pause: its fingerprint of 0 cannot name one. */
const sg_workspace_t sg_no_workspace = {
    .id = ngx_string("~users"),
    .limits = { .rates = &sg_default_rates,
                .monthly_credits = SG_UNMETERED,
                .max_batch_size = SG_MAX_BATCH },
    .expires = INT64_MAX,
};

static sg_free_list_t sg_free_requests;


static void
sg_request_cleanup(void *data)
{
    sg_request_t *req = data;

    req->on_end(req);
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

    /* A redirect or a failed filter has wiped the context. */

    for (cleanup = r->pool->cleanup; cleanup; cleanup = cleanup->next) {
        if (cleanup->handler == sg_request_cleanup) {
            ngx_http_set_ctx(r, cleanup->data, ngx_http_scrapegate_module);
            return cleanup->data;
        }
    }

    return NULL;
}


static void
sg_request_search_done(sg_waiter_t *waiter)
{
    sg_request_wake(sg_container(waiter, sg_request_t, search_waiter));
}


sg_request_t *
sg_request_create(ngx_http_request_t *r, void (*on_end)(sg_request_t *req))
{
    sg_request_t       *req;
    ngx_pool_cleanup_t *cleanup;

    cleanup = ngx_pool_cleanup_add(r->pool, 0);
    if (cleanup == NULL) {
        return NULL;
    }

    req = sg_free_list_get(&sg_free_requests, sizeof(sg_request_t));
    if (req == NULL) {
        return NULL;
    }

    *req = (sg_request_t){ .r = r,
                           .on_end = on_end,
                           .search_waiter.wake = sg_request_search_done,
                           .in_use = SG_UNKNOWN,
                           .credits = SG_UNKNOWN,
                           .max_cost = SG_NO_MAX_COST,
                           .key_credits = SG_UNKNOWN };

    cleanup->data = req;
    cleanup->handler = sg_request_cleanup;

    ngx_http_set_ctx(r, req, ngx_http_scrapegate_module);

    return req;
}


static void
sg_request_claim_decided(sg_waiter_t *waiter)
{
    sg_request_wake(
        sg_container(waiter, sg_request_claim_t, admission.waiter)->req);
}


sg_request_claim_t *
sg_request_add_claim(sg_request_t *req, const sg_limit_t *limit)
{
    sg_request_claim_t *claim = &req->first_claim;

    if (req->claims) {
        claim = ngx_pcalloc(req->r->pool, sizeof(sg_request_claim_t));
        if (claim == NULL) {
            return NULL;
        }
    }

    claim->admission.waiter.wake = sg_request_claim_decided;
    claim->limit = limit;
    claim->req = req;
    claim->earlier = req->claims;

    req->claims = claim;

    return claim;
}


void
sg_request_resume(sg_request_t *req)
{
    req->resuming = 1;

    sg_phase_resume(req->r);
}


void
sg_request_wake(sg_request_t *req)
{
    ngx_connection_t *c = req->r->connection;

    sg_request_resume(req);
    ngx_http_run_posted_requests(c);
}


void
sg_request_set_job_id(sg_request_t *req, sg_str_t id)
{
    u_char *copy = ngx_pnalloc(req->r->pool, id.len);

    if (copy) {
        req->job_id = sg_str(copy, sg_put(copy, id) - copy);
    }
}


bool
sg_request_is_counted(sg_request_t *req)
{
    return sg_is_metered(req->key->workspace) || req->key->ceilings
           || (sg_gate_conf(req->r)->store.history.days
               && sg_request_has_workspace(req));
}


size_t
sg_request_count_targets(sg_request_t *req)
{
    return req->params ? req->params->limited.n + req->params->unlimited.n : 0;
}


const sg_target_t *
sg_request_target(sg_request_t *req, size_t i)
{
    sg_scrape_params_t *params = req->params;

    if (i < params->limited.n) {
        return &params->limited.target[i];
    }

    return &params->unlimited.target[i - params->limited.n];
}


bool
sg_request_is_rendered(sg_request_t *req)
{
    sg_setting_t *rendered = &req->route->rendered;

    return rendered->amount
           && (rendered->rules == NULL
               || (req->params && req->params->rendered));
}


off_t
sg_request_byte_limit(sg_request_t *req)
{
    return sg_request_is_rendered(req) ? (off_t) req->route->rendered.amount
                                       : req->route->cap->size;
}
