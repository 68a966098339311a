/*
 * scrapegate_events, and what the webhooks of workspaces need.
 */

#ifndef SG_EVENTS_CONF_H
#define SG_EVENTS_CONF_H

#include "conf/sg_conf.h"


char *sg_set_events(ngx_conf_t *cf, ngx_command_t *cmd, void *conf);

/* Lets workspaces' webhooks have an address in that CIDR, which is valid. */
char *sg_events_conf_allow(ngx_conf_t *cf, ngx_str_t *cidr);

/* Turns on the history that events need, and checks what else they do. */
char *sg_events_conf_init(ngx_conf_t *cf, sg_gate_conf_t *gate);

#endif
