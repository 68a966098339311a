/*
 * The directives "scrapegate_check_...", which bound the fields of a request.
 */

#ifndef SG_CHECK_CONF_H
#define SG_CHECK_CONF_H

#include "conf/sg_conf.h"


char *sg_set_check_number(ngx_conf_t *cf, ngx_command_t *cmd, void *conf);
char *sg_set_check_count(ngx_conf_t *cf, ngx_command_t *cmd, void *conf);
char *sg_set_check_product(ngx_conf_t *cf, ngx_command_t *cmd, void *conf);
char *sg_set_check_absent(ngx_conf_t *cf, ngx_command_t *cmd, void *conf);
char *sg_set_check_text(ngx_conf_t *cf, ngx_command_t *cmd, void *conf);
char *sg_set_check_only(ngx_conf_t *cf, ngx_command_t *cmd, void *conf);
char *sg_set_check_without(ngx_conf_t *cf, ngx_command_t *cmd, void *conf);
char *sg_set_check_url(ngx_conf_t *cf, ngx_command_t *cmd, void *conf);

#endif
