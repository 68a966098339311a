/*
 * The $scrapegate_... variables.
 */

#ifndef SG_VARIABLES_H
#define SG_VARIABLES_H

#include "conf/sg_conf.h"


ngx_int_t sg_variables_add(ngx_conf_t *cf);

#endif
