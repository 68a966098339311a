#include "api/status/sg_status_routes.h"

#include "api/sg_api_input.h"
#include "api/sg_service.h"
#include "api/status/sg_active_jobs.h"
#include "api/status/sg_job_metrics.h"
#include "api/status/sg_prometheus.h"
#include "api/status/sg_usage.h"
#include "api/status/sg_usage_links.h"


/* clang-format off */

static const sg_api_route_t sg_usage_routes[] = {
    { "GET", "", SG_ROLE_ANYONE, NULL,
      { sg_api_require_caller, sg_status_usage_key_rate,
        sg_status_usage_key_credits, sg_usage_links, SG_ACTIVE_JOBS,
        SG_USAGE } },
};

static const sg_api_route_t sg_metrics_routes[] = {
    { "GET", "", SG_ROLE_ADMIN, NULL,
      { sg_status_metrics_begin, sg_job_metrics_ask, sg_job_metrics_add,
        sg_spool_metrics_add, sg_status_metrics_answer } },
};

/* clang-format on */


ngx_int_t
sg_usage_handler(ngx_http_request_t *r)
{
    return sg_service_run(r, sg_usage_routes, sg_countof(sg_usage_routes));
}


ngx_int_t
sg_metrics_handler(ngx_http_request_t *r)
{
    return sg_service_run(r, sg_metrics_routes, sg_countof(sg_metrics_routes));
}
