/*
 * "scrapegate_history".
 */

#ifndef SG_HISTORY_CONF_H
#define SG_HISTORY_CONF_H

#include "conf/sg_conf.h"


char *sg_set_history(ngx_conf_t *cf, ngx_command_t *cmd, void *conf);

#endif
