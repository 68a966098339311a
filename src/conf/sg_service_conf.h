/*
 * The directives of locations that the gate answers itself.  In the table of
 * directives, "offset" is the kind of service and "post" its content handler.
 */

#ifndef SG_SERVICE_CONF_H
#define SG_SERVICE_CONF_H

#include "conf/sg_conf.h"


char *sg_set_service(ngx_conf_t *cf, ngx_command_t *cmd, void *conf);

/*
 * Makes the current location a service of the directive's kind, and sets its
 * content handler.
 */
char *sg_service_create(ngx_conf_t *cf, ngx_command_t *cmd,
                        sg_route_conf_t *route);

#endif
