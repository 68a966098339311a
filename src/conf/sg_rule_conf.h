/*
 * The directives that give the fields of a request a meaning, and the compiling
 * of a route's rules.
 */

#ifndef SG_RULE_CONF_H
#define SG_RULE_CONF_H

#include "conf/sg_conf.h"


char *sg_rule_conf_merge(ngx_conf_t *cf, sg_route_conf_t *prev,
                         sg_route_conf_t *route);

/*
 * Adds a rule about that field.  Returns NULL on an error, which it has logged.
 */
sg_rule_t *sg_rule_push(ngx_conf_t *cf, ngx_array_t **rules, sg_rule_e kind,
                        ngx_str_t *field);

/*
 * Adds a rule for each argument from number "i" on.  Each must be "prefix"
 * followed by a field.
 */
char *sg_rule_push_args(ngx_conf_t *cf, ngx_array_t **rules, sg_rule_e kind,
                        ngx_uint_t i, const char *prefix);

char *sg_set_fields_in(ngx_conf_t *cf, ngx_command_t *cmd, void *conf);
char *sg_set_unchecked_types(ngx_conf_t *cf, ngx_command_t *cmd, void *conf);
char *sg_set_target(ngx_conf_t *cf, ngx_command_t *cmd, void *conf);
char *sg_set_job_owner(ngx_conf_t *cf, ngx_command_t *cmd, void *conf);
char *sg_set_rendered(ngx_conf_t *cf, ngx_command_t *cmd, void *conf);
char *sg_set_deadline(ngx_conf_t *cf, ngx_command_t *cmd, void *conf);

#endif
