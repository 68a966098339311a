/*
 * The variables of the stream block, for its log.
 */

#ifndef SG_EGRESS_VARIABLES_H
#define SG_EGRESS_VARIABLES_H

#include "egress/sg_egress_conf.h"


ngx_int_t sg_egress_variables_add(ngx_conf_t *cf);

#endif
