/*
 * The locations that the gate answers itself: usage, metrics, the admin API and jobs.
 */

#ifndef SG_SERVICE_H
#define SG_SERVICE_H

#include "http/sg_conf.h"


char *sg_set_service(ngx_conf_t *cf, ngx_command_t *cmd, void *conf);

/* Makes the current location one. */
char *sg_service_create(ngx_conf_t *cf, sg_service_e kind,
                        sg_route_conf_t *route);

#endif
