/*
 * The jobs that a workspace has running, for its usage.
 */

#ifndef SG_ACTIVE_JOBS_H
#define SG_ACTIVE_JOBS_H

#include "api/sg_api.h"


ngx_int_t sg_active_jobs_list(sg_api_t *api);
ngx_int_t sg_active_jobs_listed(sg_api_t *api);

/* Put these before SG_USAGE.  They add "jobs" to api->answer. */
#define SG_ACTIVE_JOBS sg_active_jobs_list, sg_active_jobs_listed

#endif
