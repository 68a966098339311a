/*
 * "scrapegate_egress_via".  The proxy's own directive is in egress/.
 */

#ifndef SG_EGRESS_VIA_CONF_H
#define SG_EGRESS_VIA_CONF_H

#include "conf/sg_conf.h"


char *sg_set_egress_via(ngx_conf_t *cf, ngx_command_t *cmd, void *conf);

#endif
