/*
 * The directives that say what a scrape costs, and when it is charged.
 */

#ifndef SG_COST_CONF_H
#define SG_COST_CONF_H

#include "conf/sg_conf.h"


char *sg_set_cost(ngx_conf_t *cf, ngx_command_t *cmd, void *conf);
char *sg_set_charge_on(ngx_conf_t *cf, ngx_command_t *cmd, void *conf);

char *sg_cost_conf_merge(ngx_conf_t *cf, sg_route_conf_t *prev,
                         sg_route_conf_t *route);

/* Returns false unless the text is a whole number from 0 to SG_MAX_CREDITS. */
bool sg_parse_credits(sg_str_t text, int64_t *credits);

#endif
