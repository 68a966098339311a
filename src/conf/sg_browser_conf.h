/*
 * The directives about web pages: their origins, and the users of a dashboard.
 */

#ifndef SG_BROWSER_CONF_H
#define SG_BROWSER_CONF_H

#include "conf/sg_conf.h"


char *sg_set_cors(ngx_conf_t *cf, ngx_command_t *cmd, void *conf);
char *sg_set_user(ngx_conf_t *cf, ngx_command_t *cmd, void *conf);

#endif
