/*
 * The steps that add a workspace's recent traffic to its usage: its counts and
 * times, the sizing, and the causes of its trouble.  They need "concurrency"
 * in api->answer, and api->out_of_credits.
 */

#ifndef SG_TRAFFIC_H
#define SG_TRAFFIC_H

#include "api/sg_api.h"


ngx_int_t sg_traffic_ask_tallies(sg_api_t *api);
ngx_int_t sg_traffic_ask_details(sg_api_t *api);
ngx_int_t sg_traffic_add(sg_api_t *api);

#define SG_TRAFFIC                                                             \
    sg_traffic_ask_tallies, sg_traffic_ask_details, sg_traffic_add

#endif
