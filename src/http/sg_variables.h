/*
 * The $scrapegate_... variables.
 */

#ifndef SG_VARIABLES_H
#define SG_VARIABLES_H

#include "http/sg_conf.h"


ngx_int_t sg_variables_add(ngx_conf_t *cf);

#endif
