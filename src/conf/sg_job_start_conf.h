/*
 * The directive of a route that starts a job in the backend.
 */

#ifndef SG_JOB_START_CONF_H
#define SG_JOB_START_CONF_H

#include "conf/sg_conf.h"


char *sg_set_job_start(ngx_conf_t *cf, ngx_command_t *cmd, void *conf);

#define SG_MAX_JOB_SLOTS 1000

#endif
