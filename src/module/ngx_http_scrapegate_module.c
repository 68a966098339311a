/*
 * The module as nginx sees it: its directives and its life cycle.
 */

#include "api/account/sg_account_routes.h"
#include "api/admin/sg_admin_routes.h"
#include "api/jobs/sg_job_routes.h"
#include "api/status/sg_status_routes.h"
#include "conf/sg_browser_conf.h"
#include "conf/sg_catalog.h"
#include "conf/sg_check_conf.h"
#include "conf/sg_cost_conf.h"
#include "conf/sg_directive.h"
#include "conf/sg_egress_via_conf.h"
#include "conf/sg_events_conf.h"
#include "conf/sg_gate_conf.h"
#include "conf/sg_history_conf.h"
#include "conf/sg_job_start_conf.h"
#include "conf/sg_jobs_conf.h"
#include "conf/sg_limit_conf.h"
#include "conf/sg_outcome_conf.h"
#include "conf/sg_retries_conf.h"
#include "conf/sg_route_conf.h"
#include "conf/sg_rule_conf.h"
#include "conf/sg_service_conf.h"
#include "conf/sg_setter_conf.h"
#include "conf/sg_target_conf.h"
#include "gate/job/sg_job_server.h"
#include "gate/request/sg_scrub.h"
#include "gate/sg_access.h"
#include "gate/sg_filter.h"
#include "gate/sg_report.h"
#include "gate/sg_variables.h"
#include "module/sg_worker.h"
#include "nginx_hooks/sg_error_log.h"
#include "nginx_hooks/sg_phases.h"
#include "store/egress/sg_tickets.h"
#include "store/sg_target_zone.h"
#include "store/usage/sg_activity_zone.h"
#include "store/sg_zone.h"


static ngx_int_t ngx_http_scrapegate_init(ngx_conf_t *cf);
static ngx_int_t ngx_http_scrapegate_init_process(ngx_cycle_t *cycle);
static void      ngx_http_scrapegate_exit_process(ngx_cycle_t *cycle);


/* clang-format off */

#define SG_GATE(name, args, set, field, post)                                  \
    { ngx_string(name), NGX_HTTP_MAIN_CONF|(args), set,                        \
      NGX_HTTP_MAIN_CONF_OFFSET, offsetof(sg_gate_conf_t, field), post }

#define SG_ROUTE(name, args, set, field, post)                                 \
    { ngx_string(name),                                                        \
      NGX_HTTP_MAIN_CONF|NGX_HTTP_SRV_CONF|NGX_HTTP_LOC_CONF|(args), set,      \
      NGX_HTTP_LOC_CONF_OFFSET, offsetof(sg_route_conf_t, field), post }

#define SG_LOCATION(name, args, set)                                           \
    { ngx_string(name), NGX_HTTP_LOC_CONF|(args), set,                         \
      NGX_HTTP_LOC_CONF_OFFSET, 0, NULL }

#define SG_SERVICE(name, args, set, kind, handler)                             \
    { ngx_string(name), NGX_HTTP_LOC_CONF|(args), set,                         \
      NGX_HTTP_LOC_CONF_OFFSET, kind, (void *) (handler) }


static ngx_conf_enum_t  ngx_http_scrapegate_failure[] = {
    { ngx_string("local"), SG_FAILURE_LOCAL },
    { ngx_string("deny"), SG_FAILURE_DENY },
    { ngx_string("allow"), SG_FAILURE_ALLOW },
    { ngx_null_string, 0 }
};

static ngx_conf_enum_t  ngx_http_scrapegate_modes[] = {
    { ngx_string("on"), SG_MODE_ON },
    { ngx_string("lookup"), SG_MODE_LOOKUP },
    { ngx_string("public"), SG_MODE_PUBLIC },
    { ngx_string("off"), SG_MODE_OFF },
    { ngx_null_string, 0 }
};

static ngx_conf_enum_t  ngx_http_scrapegate_dry_run[] = {
    { ngx_string("off"), SG_DRY_RUN_OFF },
    { ngx_string("limits"), SG_DRY_RUN_LIMITS },
    { ngx_string("all"), SG_DRY_RUN_ALL },
    { ngx_null_string, 0 }
};

static ngx_conf_enum_t  ngx_http_scrapegate_concurrency[] = {
    { ngx_string("reject"), SG_CONCURRENCY_REJECT },
    { ngx_string("queue"), SG_CONCURRENCY_QUEUE },
    { ngx_string("drop"), SG_CONCURRENCY_DROP },
    { ngx_string("off"), SG_CONCURRENCY_OFF },
    { ngx_null_string, 0 }
};

static ngx_conf_enum_t  ngx_http_scrapegate_headers[] = {
    { ngx_string("rate"), SG_HEADERS_RATE },
    { ngx_string("concurrency"), SG_HEADERS_CONCURRENCY },
    { ngx_string("cost"), SG_HEADERS_COST },
    { ngx_string("timing"), SG_HEADERS_TIMING },
    { ngx_null_string, 0 }
};

static ngx_conf_enum_t  ngx_http_scrapegate_error_format[] = {
    { ngx_string("nested"), SG_ERRORS_NESTED },
    { ngx_string("flat"), SG_ERRORS_FLAT },
    { ngx_string("status"), SG_ERRORS_STATUS },
    { ngx_string("detail"), SG_ERRORS_DETAIL },
    { ngx_null_string, 0 }
};

static ngx_conf_enum_t  ngx_http_scrapegate_private[] = {
    { ngx_string("allow"), 1 },
    { ngx_string("deny"), 0 },
    { ngx_null_string, 0 }
};

static ngx_conf_num_bounds_t  ngx_http_scrapegate_statuses = {
    ngx_conf_check_num_bounds, 400, 599
};


static ngx_command_t  ngx_http_scrapegate_commands[] = {

    SG_GATE("scrapegate_accounts", NGX_CONF_TAKE123,
            sg_set_accounts, store.accounts, NULL),

    SG_GATE("scrapegate_memory", NGX_CONF_TAKE1,
            sg_set_memory, store.memory, NULL),

    SG_GATE("scrapegate_redis", NGX_CONF_1MORE,
            sg_set_redis, store.redis, NULL),

    SG_GATE("scrapegate_redis_failure", NGX_CONF_TAKE1,
            sg_set_choice, store.failure, ngx_http_scrapegate_failure),

    SG_GATE("scrapegate_lease_ttl", NGX_CONF_TAKE1,
            sg_set_lease_ttl, store.lease_ttl, NULL),

    SG_GATE("scrapegate_address_rate", NGX_CONF_1MORE,
            sg_set_address_rate, address_rates, NULL),

    SG_GATE("scrapegate_lockout", NGX_CONF_TAKE12,
            sg_set_penalty, store.lockout, NULL),

    SG_GATE("scrapegate_ban", NGX_CONF_TAKE12,
            sg_set_ban, store.ban, NULL),

    SG_GATE("scrapegate_domain_pause", NGX_CONF_TAKE12,
            sg_set_domain_pause, store.pause, NULL),

    SG_GATE("scrapegate_target_limit", NGX_CONF_1MORE,
            sg_set_target_limit, target_limits, NULL),

    SG_GATE("scrapegate_history", NGX_CONF_NOARGS|NGX_CONF_TAKE12,
            sg_set_history, store.history, NULL),

    SG_GATE("scrapegate_events", NGX_CONF_1MORE,
            sg_set_events, store.events, NULL),

    SG_GATE("scrapegate_exempt", NGX_CONF_1MORE,
            sg_set_exempt, exempt, NULL),

    SG_ROUTE("scrapegate", NGX_CONF_TAKE1,
             sg_set_mode, mode, ngx_http_scrapegate_modes),

    SG_ROUTE("scrapegate_dry_run", NGX_CONF_TAKE1,
             sg_set_choice, dry_run, ngx_http_scrapegate_dry_run),

    SG_ROUTE("scrapegate_key_from", NGX_CONF_1MORE,
             sg_set_key_from, sources, NULL),

    SG_ROUTE("scrapegate_key_pass", NGX_CONF_FLAG,
             ngx_conf_set_flag_slot, key_pass, NULL),

    SG_ROUTE("scrapegate_scope", NGX_CONF_TAKE1,
             sg_set_scope, scope, NULL),

    SG_ROUTE("scrapegate_concurrency", NGX_CONF_TAKE123,
             sg_set_concurrency, limits, ngx_http_scrapegate_concurrency),

    SG_ROUTE("scrapegate_slots", NGX_CONF_TAKE1,
             sg_set_slots, limits, NULL),

    SG_ROUTE("scrapegate_capacity", NGX_CONF_TAKE123,
             sg_set_capacity, limits, NULL),

    SG_ROUTE("scrapegate_response_limit", NGX_CONF_TAKE12,
             sg_set_response_limit, cap, NULL),

    SG_ROUTE("scrapegate_egress_via", NGX_CONF_TAKE1,
             sg_set_egress_via, egress_via, NULL),

    SG_ROUTE("scrapegate_headers", NGX_CONF_1MORE,
             sg_set_headers, headers, ngx_http_scrapegate_headers),

    SG_ROUTE("scrapegate_error_format", NGX_CONF_TAKE1,
             sg_set_choice, error_format, ngx_http_scrapegate_error_format),

    SG_ROUTE("scrapegate_paused_status", NGX_CONF_TAKE1,
             ngx_conf_set_num_slot, paused_status, &ngx_http_scrapegate_statuses),

    SG_ROUTE("scrapegate_cors", NGX_CONF_1MORE,
             sg_set_cors, cors, NULL),

    SG_ROUTE("scrapegate_user", NGX_CONF_TAKE12,
             sg_set_user, user, NULL),

    SG_ROUTE("scrapegate_rate", NGX_CONF_1MORE,
             sg_set_rate, limits, NULL),

    SG_ROUTE("scrapegate_fields_in", NGX_CONF_TAKE123,
             sg_set_fields_in, carriers, NULL),

    SG_ROUTE("scrapegate_check_number", NGX_CONF_1MORE,
             sg_set_check_number, checks, NULL),

    SG_ROUTE("scrapegate_check_count", NGX_CONF_TAKE123,
             sg_set_check_count, checks, NULL),

    SG_ROUTE("scrapegate_check_product", NGX_CONF_TAKE3,
             sg_set_check_product, checks, NULL),

    SG_ROUTE("scrapegate_check_absent", NGX_CONF_1MORE,
             sg_set_check_absent, checks, NULL),

    SG_ROUTE("scrapegate_check_text", NGX_CONF_2MORE,
             sg_set_check_text, checks, NULL),

    SG_ROUTE("scrapegate_check_only", NGX_CONF_1MORE,
             sg_set_check_only, checks, NULL),

    SG_ROUTE("scrapegate_check_without", NGX_CONF_2MORE,
             sg_set_check_without, checks, NULL),

    SG_ROUTE("scrapegate_check_url", NGX_CONF_1MORE,
             sg_set_check_url, checks, NULL),

    SG_ROUTE("scrapegate_unchecked_types", NGX_CONF_1MORE,
             sg_set_unchecked_types, unchecked_types, NULL),

    SG_ROUTE("scrapegate_set_field", NGX_CONF_2MORE,
             sg_set_setter, setters, NULL),

    SG_ROUTE("scrapegate_target", NGX_CONF_1MORE,
             sg_set_target, target, NULL),

    SG_ROUTE("scrapegate_private_targets", NGX_CONF_TAKE1,
             sg_set_choice, private_targets, ngx_http_scrapegate_private),

    SG_ROUTE("scrapegate_rendered", NGX_CONF_1MORE,
             sg_set_rendered, rendered, NULL),

    SG_ROUTE("scrapegate_deadline", NGX_CONF_TAKE12,
             sg_set_deadline, deadline, NULL),

    SG_ROUTE("scrapegate_cost", NGX_CONF_1MORE,
             sg_set_cost, cost, NULL),

    SG_ROUTE("scrapegate_charge_on", NGX_CONF_1MORE,
             sg_set_charge_on, charge_on, NULL),

    SG_ROUTE("scrapegate_idempotency", NGX_CONF_TAKE1,
             sg_set_idempotency, idempotency, NULL),

    SG_ROUTE("scrapegate_outcome", NGX_CONF_ANY,
             sg_set_outcome, outcome, NULL),

    SG_ROUTE("scrapegate_job_owner", NGX_CONF_TAKE12,
             sg_set_job_owner, job_owner, NULL),

    SG_LOCATION("scrapegate_job_start", NGX_CONF_1MORE, sg_set_job_start),

    SG_SERVICE("scrapegate_jobs", NGX_CONF_1MORE,
               sg_set_jobs, SG_SERVICE_JOBS, sg_jobs_handler),

    SG_LOCATION("scrapegate_dataset", NGX_CONF_TAKE23, sg_set_dataset),

    SG_SERVICE("scrapegate_usage", NGX_CONF_NOARGS,
               sg_set_service, SG_SERVICE_USAGE, sg_usage_handler),
    SG_SERVICE("scrapegate_account", NGX_CONF_NOARGS,
               sg_set_service, SG_SERVICE_ACCOUNT, sg_account_handler),
    SG_SERVICE("scrapegate_metrics", NGX_CONF_TAKE1,
               sg_set_service, SG_SERVICE_METRICS, sg_metrics_handler),
    SG_SERVICE("scrapegate_admin", NGX_CONF_TAKE12,
               sg_set_service, SG_SERVICE_ADMIN, sg_admin_handler),

    ngx_null_command
};


static ngx_http_module_t  ngx_http_scrapegate_module_ctx = {
    sg_variables_add,                      /* preconfiguration */
    ngx_http_scrapegate_init,              /* postconfiguration */

    sg_gate_conf_create,                   /* create main configuration */
    sg_gate_conf_init,                     /* init main configuration */

    NULL,                                  /* create server configuration */
    NULL,                                  /* merge server configuration */

    sg_route_conf_create,                  /* create location configuration */
    sg_route_conf_merge                    /* merge location configuration */
};


ngx_module_t  ngx_http_scrapegate_module = {
    NGX_MODULE_V1,
    &ngx_http_scrapegate_module_ctx,       /* module context */
    ngx_http_scrapegate_commands,          /* module directives */
    NGX_HTTP_MODULE,                       /* module type */
    NULL,                                  /* init master */
    NULL,                                  /* init module */
    ngx_http_scrapegate_init_process,      /* init process */
    NULL,                                  /* init thread */
    NULL,                                  /* exit thread */
    ngx_http_scrapegate_exit_process,      /* exit process */
    NULL,                                  /* exit master */
    NGX_MODULE_V1_PADDING
};

/* clang-format on */


static ngx_int_t
ngx_http_scrapegate_add_zones(ngx_conf_t *cf, sg_store_conf_t *store)
{
    void *tag = &ngx_http_scrapegate_module;

    if (store->targets) {
        store->target_zone = sg_target_zone_add(cf, store->memory, tag);
        if (store->target_zone == NULL) {
            return NGX_ERROR;
        }
    }

    if (store->tickets) {
        store->ticket_zone = sg_tickets_add_zone(cf, tag);
        if (store->ticket_zone == NULL) {
            return NGX_ERROR;
        }
    }

    if (store->redis == NULL) {
        store->activity_zone = sg_activity_zone_add(cf, store->memory, tag);
        if (store->activity_zone == NULL) {
            return NGX_ERROR;
        }
    }

    store->zone = sg_zone_add(cf, store->memory, tag);

    return store->zone ? NGX_OK : NGX_ERROR;
}


static ngx_int_t
ngx_http_scrapegate_init(ngx_conf_t *cf)
{
    static const struct {
        ngx_http_handler_pt handler;
        ngx_http_phases     phase;
        bool                at_start;
    } handlers[] = {
        { sg_error_log_handler, NGX_HTTP_POST_READ_PHASE, false },
        { sg_rewrite_handler, NGX_HTTP_REWRITE_PHASE, false },
        { sg_access_handler, NGX_HTTP_ACCESS_PHASE, true },
        { sg_scrub_access_log, NGX_HTTP_LOG_PHASE, true },
        { sg_report, NGX_HTTP_LOG_PHASE, false },
    };

    size_t          i;
    sg_gate_conf_t *gate;

    gate = ngx_http_conf_get_module_main_conf(cf, ngx_http_scrapegate_module);

    /*
     * The chains of filters are global, and each reload rebuilds them.  Ours
     * are installed even if this configuration has no gate: should the reload
     * fail, the old configuration goes on with these chains.
     */

    sg_filter_install();

    if (sg_retries_conf_finish(cf) != NGX_OK) {
        return NGX_ERROR;
    }

    if (!gate->used) {
        return NGX_OK;
    }

    for (i = 0; i < sg_countof(handlers); i++) {
        if (sg_phase_add_handler(cf, handlers[i].phase, handlers[i].handler,
                                 handlers[i].at_start)
            != NGX_OK)
        {
            return NGX_ERROR;
        }
    }

    if (sg_catalog_create(cf, gate) != NGX_OK) {
        return NGX_ERROR;
    }

    return ngx_http_scrapegate_add_zones(cf, &gate->store);
}


static ngx_int_t
ngx_http_scrapegate_init_process(ngx_cycle_t *cycle)
{
    sg_gate_conf_t *gate;

    gate = ngx_http_cycle_get_module_main_conf(cycle,
                                               ngx_http_scrapegate_module);

    if (gate == NULL || !gate->used || ngx_process == NGX_PROCESS_HELPER) {
        return NGX_OK;
    }

    sg_error_log_install(cycle, sg_scrub_text);

    if (gate->store.jobs
        && sg_peer_install(cycle, sg_job_choose_server) != NGX_OK) {
        return NGX_ERROR;
    }

    return sg_worker_start(&gate->store);
}


static void
ngx_http_scrapegate_exit_process(ngx_cycle_t *cycle)
{
    sg_worker_stop();
}
