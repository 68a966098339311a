/*
 * The directives of servers and locations.
 */

#ifndef SG_ROUTE_CONF_H
#define SG_ROUTE_CONF_H

#include "conf/sg_conf.h"


void *sg_route_conf_create(ngx_conf_t *cf);
char *sg_route_conf_merge(ngx_conf_t *cf, void *parent, void *child);

char *sg_set_mode(ngx_conf_t *cf, ngx_command_t *cmd, void *conf);
char *sg_set_key_from(ngx_conf_t *cf, ngx_command_t *cmd, void *conf);
char *sg_set_scope(ngx_conf_t *cf, ngx_command_t *cmd, void *conf);
char *sg_set_response_limit(ngx_conf_t *cf, ngx_command_t *cmd, void *conf);
char *sg_set_headers(ngx_conf_t *cf, ngx_command_t *cmd, void *conf);

#endif
