/*
 * The directive "scrapegate_target_limit".
 */

#ifndef SG_TARGET_CONF_H
#define SG_TARGET_CONF_H

#include "conf/sg_conf.h"


char *sg_set_target_limit(ngx_conf_t *cf, ngx_command_t *cmd, void *conf);

/* Once all are read: sorts their rules, and loads the Public Suffix List. */
char *sg_target_conf_init(ngx_conf_t *cf, sg_gate_conf_t *gate);

#endif
