/*
 * The steps that report a workspace's usage.  The answer needs several store
 * calls, so each step adds the result of the previous call to api->answer, and
 * makes the next call.  They work only in the order of SG_USAGE.
 */

#ifndef SG_USAGE_H
#define SG_USAGE_H

#include "api/status/sg_traffic.h"


/*
 * Put these before SG_USAGE to show the rate of the caller's key in place of the
 * workspace's, and the key's own credits.
 */
ngx_int_t sg_status_usage_key_rate(sg_api_t *api);
ngx_int_t sg_status_usage_key_credits(sg_api_t *api);

ngx_int_t sg_status_usage_begin(sg_api_t *api);
ngx_int_t sg_status_usage_storage(sg_api_t *api);
ngx_int_t sg_status_usage_slots(sg_api_t *api);
ngx_int_t sg_status_usage_credits(sg_api_t *api);
ngx_int_t sg_status_usage_pauses(sg_api_t *api);
ngx_int_t sg_status_usage_answer(sg_api_t *api);

/* For a route that has set api->workspace. */
#define SG_USAGE                                                               \
    sg_traffic_announce, sg_traffic_await_workers, sg_status_usage_begin,      \
        sg_status_usage_storage, sg_status_usage_slots,                        \
        sg_status_usage_credits, sg_status_usage_pauses, SG_TRAFFIC,           \
        sg_status_usage_answer

#endif
