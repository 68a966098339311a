/*
 * scrapegate_events, and what the webhooks of workspaces need.
 */

#ifndef SG_EVENTS_CONF_H
#define SG_EVENTS_CONF_H

#include "conf/sg_conf.h"


char *sg_set_events(ngx_conf_t *cf, ngx_command_t *cmd, void *conf);

/* Checks the CIDR of a "deliver_allow=", and lets webhooks of events reach it. */
char *sg_events_conf_allow(ngx_conf_t *cf, ngx_str_t *arg, ngx_str_t *value);

/* Turns on the history that events need, and checks what else they do. */
char *sg_events_conf_init(ngx_conf_t *cf, sg_gate_conf_t *gate);

#endif
