/*
 * The locations that the gate answers itself: usage, metrics and the admin API.
 */

#ifndef SG_SERVICE_H
#define SG_SERVICE_H

#include "http/sg_conf.h"


char *sg_set_service(ngx_conf_t *cf, ngx_command_t *cmd, void *conf);

#endif
