/*
 * The directives of the http level.
 */

#ifndef SG_GATE_CONF_H
#define SG_GATE_CONF_H

#include "conf/sg_conf.h"


void *sg_gate_conf_create(ngx_conf_t *cf);
char *sg_gate_conf_init(ngx_conf_t *cf, void *conf);

char *sg_set_accounts(ngx_conf_t *cf, ngx_command_t *cmd, void *conf);
char *sg_set_memory(ngx_conf_t *cf, ngx_command_t *cmd, void *conf);
char *sg_set_redis(ngx_conf_t *cf, ngx_command_t *cmd, void *conf);
char *sg_set_lease_ttl(ngx_conf_t *cf, ngx_command_t *cmd, void *conf);
char *sg_set_address_rate(ngx_conf_t *cf, ngx_command_t *cmd, void *conf);
char *sg_set_penalty(ngx_conf_t *cf, ngx_command_t *cmd, void *conf);
char *sg_set_ban(ngx_conf_t *cf, ngx_command_t *cmd, void *conf);
char *sg_set_domain_pause(ngx_conf_t *cf, ngx_command_t *cmd, void *conf);
char *sg_set_exempt(ngx_conf_t *cf, ngx_command_t *cmd, void *conf);

/*
 * Records that the current directive needs the task queue in Redis.  Returns
 * the configuration of the http block.
 */
sg_gate_conf_t *sg_gate_use_jobs(ngx_conf_t *cf);

#endif
