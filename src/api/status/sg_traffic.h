/*
 * The steps that add a workspace's recent traffic to its usage: its counts and
 * times, the sizing, and the causes of its trouble.  They need "concurrency"
 * in api->answer, and api->out_of_credits.
 */

#ifndef SG_TRAFFIC_H
#define SG_TRAFFIC_H

#include "api/sg_api.h"


/* Put these before any step that reads the usage; see sg_usage_readers.h. */
ngx_int_t sg_traffic_announce(sg_api_t *api);
ngx_int_t sg_traffic_await_workers(sg_api_t *api);

ngx_int_t sg_traffic_ask_tallies(sg_api_t *api);
ngx_int_t sg_traffic_ask_details(sg_api_t *api);
ngx_int_t sg_traffic_add(sg_api_t *api);

#define SG_TRAFFIC                                                             \
    sg_traffic_ask_tallies, sg_traffic_ask_details, sg_traffic_add

/*
 * Only the diagnosis that those steps would give, from the results of
 * sg_tallies_read() and sg_detail_store_read(), and the slots in use.
 */
const char *sg_traffic_diagnose(const sg_workspace_t *workspace,
                                sg_store_call_t      *tallies,
                                sg_store_call_t *details, uint64_t in_use,
                                bool out_of_credits);

#endif
