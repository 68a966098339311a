/*
 * The directives that are about the fields of a request.
 */

#ifndef SG_RULE_CONF_H
#define SG_RULE_CONF_H

#include "conf/sg_conf.h"


char *sg_rule_conf_merge(ngx_conf_t *cf, sg_route_conf_t *prev,
                         sg_route_conf_t *route);

char *sg_set_fields_in(ngx_conf_t *cf, ngx_command_t *cmd, void *conf);
char *sg_set_check_number(ngx_conf_t *cf, ngx_command_t *cmd, void *conf);
char *sg_set_check_count(ngx_conf_t *cf, ngx_command_t *cmd, void *conf);
char *sg_set_check_product(ngx_conf_t *cf, ngx_command_t *cmd, void *conf);
char *sg_set_check_absent(ngx_conf_t *cf, ngx_command_t *cmd, void *conf);
char *sg_set_check_text(ngx_conf_t *cf, ngx_command_t *cmd, void *conf);
char *sg_set_target(ngx_conf_t *cf, ngx_command_t *cmd, void *conf);
char *sg_set_job_owner(ngx_conf_t *cf, ngx_command_t *cmd, void *conf);
char *sg_set_rendered(ngx_conf_t *cf, ngx_command_t *cmd, void *conf);
char *sg_set_deadline(ngx_conf_t *cf, ngx_command_t *cmd, void *conf);

#endif
