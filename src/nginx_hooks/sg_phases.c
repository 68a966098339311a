#include "nginx_hooks/sg_phases.h"


ngx_int_t
sg_phase_add_handler(ngx_conf_t *cf, ngx_http_phases phase,
                     ngx_http_handler_pt handler, bool at_start)
{
    ngx_array_t               *handlers;
    ngx_http_handler_pt       *h;
    ngx_http_core_main_conf_t *core;

    core = ngx_http_conf_get_module_main_conf(cf, ngx_http_core_module);
    handlers = &core->phases[phase].handlers;

    h = ngx_array_push(handlers);
    if (h == NULL) {
        return NGX_ERROR;
    }

    if (at_start) {
        h = handlers->elts;
        ngx_memmove(h + 1, h, (handlers->nelts - 1) * sizeof(*h));
    }

    *h = handler;

    return NGX_OK;
}


void
sg_phase_suspend(ngx_http_request_t *r)
{
    r->read_event_handler = ngx_http_test_reading;
    r->write_event_handler = ngx_http_request_empty_handler;

    /* A hang-up that came together with the request brings no further event. */

    if (r->connection->read->pending_eof) {
        ngx_post_event(r->connection->read, &ngx_posted_events);
    }
}


void
sg_phase_resume(ngx_http_request_t *r)
{
    ngx_http_set_log_request(r->connection->log, r);

    r->read_event_handler = ngx_http_block_reading;
    r->write_event_handler = ngx_http_core_run_phases;

    ngx_http_core_run_phases(r);
}


bool
sg_phase_is_finding_location(ngx_http_request_t *r)
{
    ngx_http_core_main_conf_t *core;

    core = ngx_http_get_module_main_conf(r, ngx_http_core_module);

    return core->phase_engine.handlers[r->phase_handler].checker
           == ngx_http_core_find_config_phase;
}
