/*
 * The directives about slots: a workspace's, and a backend pool's.
 */

#ifndef SG_LIMIT_CONF_H
#define SG_LIMIT_CONF_H

#include "conf/sg_conf.h"


char *sg_set_rate(ngx_conf_t *cf, ngx_command_t *cmd, void *conf);
char *sg_set_concurrency(ngx_conf_t *cf, ngx_command_t *cmd, void *conf);
char *sg_set_capacity(ngx_conf_t *cf, ngx_command_t *cmd, void *conf);

#endif
