/*
 * The directives of a location for jobs that the gate runs.
 */

#ifndef SG_JOBS_CONF_H
#define SG_JOBS_CONF_H

#include "conf/sg_conf.h"


char *sg_set_jobs(ngx_conf_t *cf, ngx_command_t *cmd, void *conf);
char *sg_set_dataset(ngx_conf_t *cf, ngx_command_t *cmd, void *conf);

#endif
