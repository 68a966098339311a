/*
 * A workspace's usage.  Each step notes one result, and asks for the next.
 */

#ifndef SG_USAGE_H
#define SG_USAGE_H

#include "api/sg_api.h"


ngx_int_t sg_status_usage_key_rate(sg_api_t *api);
ngx_int_t sg_status_usage_begin(sg_api_t *api);
ngx_int_t sg_status_usage_jobs(sg_api_t *api);
ngx_int_t sg_status_usage_slots(sg_api_t *api);
ngx_int_t sg_status_usage_credits(sg_api_t *api);
ngx_int_t sg_status_usage_pauses(sg_api_t *api);
ngx_int_t sg_status_usage_answer(sg_api_t *api);

/* All of those, for a route that has found its workspace. */
#define SG_USAGE                                                               \
    sg_status_usage_begin, sg_status_usage_jobs, sg_status_usage_slots,        \
        sg_status_usage_credits, sg_status_usage_pauses,                       \
        sg_status_usage_answer

#endif
