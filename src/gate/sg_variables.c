#include "gate/sg_variables.h"

#include "conf/sg_job_start_conf.h"
#include "gate/request/sg_request_egress.h"
#include "gate/response/sg_caching.h"
#include "gate/response/sg_outcome.h"
#include "gate/response/sg_price.h"
#include "gate/response/sg_request_entry.h"
#include "nginx_hooks/sg_shutdown.h"
#include "nginx_hooks/sg_time.h"


/* A value with NULL data is not known.  "buf" has room for a number. */
typedef sg_str_t (*sg_variable_pt)(sg_request_t *req, u_char *buf);


#define SG_NO_VALUE sg_str(NULL, 0)

#define sg_printed(buf, ...) sg_str(buf, ngx_sprintf(buf, __VA_ARGS__) - (buf))


static sg_str_t
sg_variable_status(sg_request_t *req, u_char *buf)
{
    return req->admitted || req->status != SG_PASSED
               ? sg_cstr(sg_refusals[req->status].code)
               : SG_NO_VALUE;
}


static sg_str_t
sg_variable_workspace(sg_request_t *req, u_char *buf)
{
    return sg_request_has_workspace(req) ? req->key->workspace->id
                                         : SG_NO_VALUE;
}


static sg_str_t
sg_variable_key_id(sg_request_t *req, u_char *buf)
{
    return req->key && !req->key->is_user ? req->key->id : SG_NO_VALUE;
}


static sg_str_t
sg_variable_plan(sg_request_t *req, u_char *buf)
{
    return sg_request_has_workspace(req) ? req->key->workspace->plan
                                         : SG_NO_VALUE;
}


static sg_str_t
sg_variable_queue_time(sg_request_t *req, u_char *buf)
{
    uint64_t ms = req->queue_time + req->shared_wait;
    uint64_t asked = req->shared ? req->shared->asked : 0;

    if (!req->admitted && !req->queued && !req->shared_wait && !asked) {
        return SG_NO_VALUE;
    }

    /* A client that has hung up is logged while it is still in the queue. */

    if (req->claims->admission.queue_entry) {
        ms = sg_cached_now() - req->queued;

    } else if (asked) {
        ms += sg_cached_now() - asked;
    }

    return sg_printed(buf, "%uL.%03uL", ms / 1000, ms % 1000);
}


static sg_str_t
sg_variable_truncated(sg_request_t *req, u_char *buf)
{
    const sg_egress_use_t *use = sg_request_egress_use(req);

    if (!req->admitted) {
        return SG_NO_VALUE;
    }

    return sg_cstr(req->truncated || (use && use->budget.over) ? "1" : "0");
}


static sg_str_t
sg_variable_byte_limit(sg_request_t *req, u_char *buf)
{
    return req->byte_limit ? sg_printed(buf, "%O", req->byte_limit)
                           : SG_NO_VALUE;
}


/* The price of a scrape until it has ended, and from then on its charge. */
static sg_str_t
sg_variable_cost(sg_request_t *req, u_char *buf)
{
    bool ended = req->answered || sg_shutdown_timed_out
                 || req->r->headers_out.status
                        == NGX_HTTP_CLIENT_CLOSED_REQUEST;

    if (!req->is_scrape) {
        return SG_NO_VALUE;
    }

    return sg_printed(buf, "%L",
                      ended || req->waived
                          ? sg_price_charge(req) + req->later_periods
                          : req->cost);
}


static sg_str_t
sg_variable_outcome(sg_request_t *req, u_char *buf)
{
    sg_outcome_e outcome = sg_outcome_of(req);

    return outcome == SG_OUTCOMES ? SG_NO_VALUE
                                  : sg_cstr(sg_outcome_names[outcome]);
}


static sg_str_t
sg_variable_target_status(sg_request_t *req, u_char *buf)
{
    ngx_uint_t status = sg_outcome_target_status(req);

    return status ? sg_printed(buf, "%ui", status) : SG_NO_VALUE;
}


static sg_str_t
sg_variable_target(sg_request_t *req, u_char *buf)
{
    return req->params && req->params->host.len
               ? sg_host_text(&req->params->host)
               : req->target;
}


/*
 * Half the plan's slots, so that a job which was not told how many to take
 * leaves some for the workspace's other requests.
 */
static sg_str_t
sg_variable_job_slots(sg_request_t *req, u_char *buf)
{
    int64_t slots = 1;

    if (sg_request_has_workspace(req)) {
        slots = (req->key->workspace->limits.concurrency + 1) / 2;
    }

    return sg_printed(buf, "%L", ngx_min(ngx_max(slots, 1), SG_MAX_JOB_SLOTS));
}


static sg_str_t
sg_variable_route(sg_request_t *req, u_char *buf)
{
    return sg_request_route(req);
}


static sg_str_t
sg_variable_job(sg_request_t *req, u_char *buf)
{
    return req->job_id;
}


static sg_str_t
sg_variable_egress_user(sg_request_t *req, u_char *buf)
{
    const sg_egress_ticket_t *ticket = sg_request_egress_ticket(req);

    return ticket ? sg_ticket_user(ticket) : SG_NO_VALUE;
}


static sg_str_t
sg_variable_egress_password(sg_request_t *req, u_char *buf)
{
    const sg_egress_ticket_t *ticket = sg_request_egress_ticket(req);

    return ticket ? sg_ticket_password(ticket) : SG_NO_VALUE;
}


static sg_str_t
sg_variable_egress_address(sg_request_t *req, u_char *buf)
{
    return sg_route_gives_tickets(req->route) ? sg_view(req->route->egress_via)
                                              : SG_NO_VALUE;
}


static sg_str_t
sg_variable_egress_url(sg_request_t *req, u_char *buf)
{
    ngx_str_t                *via = &req->route->egress_via;
    const sg_egress_ticket_t *ticket = sg_request_egress_ticket(req);

    if (ticket == NULL) {
        return SG_NO_VALUE;
    }

    buf = ngx_pnalloc(req->r->pool,
                      sizeof("http://@") + sizeof(ticket->text) + via->len);
    if (buf == NULL) {
        return SG_NO_VALUE;
    }

    return sg_printed(buf, "http://%*s@%V", sizeof(ticket->text), ticket->text,
                      via);
}


static sg_str_t
sg_variable_egress_bytes(sg_request_t *req, u_char *buf)
{
    const sg_egress_use_t *use = sg_request_egress_use(req);

    return use ? sg_printed(buf, "%uL", use->budget.bytes[SG_DOWNLOAD])
               : SG_NO_VALUE;
}


static sg_str_t
sg_variable_egress_refusals(sg_request_t *req, u_char *buf)
{
    const sg_egress_use_t *use = sg_request_egress_use(req);

    return use ? sg_printed(buf, "%uD", use->refusals) : SG_NO_VALUE;
}


static struct {
    ngx_str_t      name;
    sg_variable_pt get;
} sg_variables[] = {
    { ngx_string("scrapegate_status"), sg_variable_status },
    { ngx_string("scrapegate_workspace"), sg_variable_workspace },
    { ngx_string("scrapegate_key_id"), sg_variable_key_id },
    { ngx_string("scrapegate_plan"), sg_variable_plan },
    { ngx_string("scrapegate_queue_time"), sg_variable_queue_time },
    { ngx_string("scrapegate_cost"), sg_variable_cost },
    { ngx_string("scrapegate_target"), sg_variable_target },
    { ngx_string("scrapegate_route"), sg_variable_route },
    { ngx_string("scrapegate_job"), sg_variable_job },
    { ngx_string("scrapegate_outcome"), sg_variable_outcome },
    { ngx_string("scrapegate_target_status"), sg_variable_target_status },
    { ngx_string("scrapegate_truncated"), sg_variable_truncated },
    { ngx_string("scrapegate_byte_limit"), sg_variable_byte_limit },
    { ngx_string("scrapegate_job_slots"), sg_variable_job_slots },
    { ngx_string("scrapegate_egress_url"), sg_variable_egress_url },
    { ngx_string("scrapegate_egress_user"), sg_variable_egress_user },
    { ngx_string("scrapegate_egress_password"), sg_variable_egress_password },
    { ngx_string("scrapegate_egress_address"), sg_variable_egress_address },
    { ngx_string("scrapegate_egress_bytes"), sg_variable_egress_bytes },
    { ngx_string("scrapegate_egress_refusals"), sg_variable_egress_refusals },
};


/* These have a value also for a request that has not passed the gate. */
static struct {
    ngx_str_t name;
    sg_str_t (*get)(ngx_http_request_t *r);
} sg_cache_variables[] = {
    { ngx_string("scrapegate_request_digest"), sg_caching_key },
    { ngx_string("scrapegate_cache"), sg_caching_zone },
};


static void
sg_variable_set(ngx_http_variable_value_t *v, sg_str_t value)
{
    *v = (ngx_http_variable_value_t){ .len = value.len,
                                      .valid = value.data != NULL,
                                      .not_found = value.data == NULL,
                                      .no_cacheable = 1,
                                      .data = (u_char *) value.data };
}


static ngx_int_t
sg_variable_get(ngx_http_request_t *r, ngx_http_variable_value_t *v,
                uintptr_t i)
{
    u_char       *buf;
    sg_request_t *req;

    req = sg_request_find(r->main);

    buf = ngx_pnalloc(r->pool, NGX_INT64_LEN + 1);
    if (buf == NULL) {
        return NGX_ERROR;
    }

    sg_variable_set(v, req ? sg_variables[i].get(req, buf) : SG_NO_VALUE);

    return NGX_OK;
}


static ngx_int_t
sg_cache_variable_get(ngx_http_request_t *r, ngx_http_variable_value_t *v,
                      uintptr_t i)
{
    sg_variable_set(v, sg_cache_variables[i].get(r));

    return NGX_OK;
}


static bool
sg_variable_add(ngx_conf_t *cf, ngx_str_t *name, ngx_http_get_variable_pt get,
                uintptr_t i)
{
    ngx_http_variable_t *v;

    v = ngx_http_add_variable(cf, name, NGX_HTTP_VAR_NOCACHEABLE);
    if (v == NULL) {
        return false;
    }

    v->get_handler = get;
    v->data = i;

    return true;
}


ngx_int_t
sg_variables_add(ngx_conf_t *cf)
{
    bool   ok = true;
    size_t i;

    for (i = 0; ok && i < sg_countof(sg_variables); i++) {
        ok = sg_variable_add(cf, &sg_variables[i].name, sg_variable_get, i);
    }

    for (i = 0; ok && i < sg_countof(sg_cache_variables); i++) {
        ok = sg_variable_add(cf, &sg_cache_variables[i].name,
                             sg_cache_variable_get, i);
    }

    return ok ? NGX_OK : NGX_ERROR;
}
