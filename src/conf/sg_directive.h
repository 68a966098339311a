/*
 * What directives have in common.
 */

#ifndef SG_DIRECTIVE_H
#define SG_DIRECTIVE_H

#include <ngx_config.h>
#include <ngx_core.h>
#include <ngx_http.h>

#include "core/inspect/sg_field.h"


/*
 * A directive's position, kept for errors that are found only after the whole
 * configuration has been read.
 */
typedef struct {
    u_char    *file;
    ngx_uint_t number;
} sg_conf_line_t;


#define sg_args(cf) ((ngx_str_t *) (cf)->args->elts)

#define sg_arg_is(arg, text) sg_str_eq(sg_view(arg), sg_literal(text))

#define sg_args_are_off(cf)                                                    \
    ((cf)->args->nelts == 2 && sg_arg_is(sg_args(cf)[1], "off"))

/* Whether the argument is "NAME=value"; "name" includes the "=". */
bool sg_arg_option(ngx_str_t *arg, const char *name, ngx_str_t *value);

/* Logs the argument with what is wrong with it; returns NGX_CONF_ERROR. */
char *sg_arg_invalid(ngx_conf_t *cf, ngx_str_t *arg, const char *cause);

/* Whether the argument is "http://" or "https://" followed by anything. */
bool sg_arg_is_url(ngx_str_t *arg);

/*
 * Parses a time into ms.  Returns false if the text is not a time, or is zero.
 */
bool sg_arg_time(ngx_str_t *text, uint64_t *ms);

/* The same, but it also takes "0", "0s" and "0ms". */
bool sg_arg_time_or_zero(ngx_str_t *text, uint64_t *ms);

/*
 * These parse an argument.  If it is invalid, they log why and return
 * NGX_CONF_ERROR.
 */
char *sg_arg_size(ngx_conf_t *cf, ngx_str_t *arg, off_t *size);
char *sg_arg_field(ngx_conf_t *cf, ngx_str_t *arg, sg_field_t *field);
char *sg_arg_variable(ngx_conf_t *cf, ngx_str_t *arg,
                      ngx_http_complex_value_t **value);

/*
 * Like ngx_conf_set_enum_slot(), but the error message lists the valid choices.
 */
char *sg_set_choice(ngx_conf_t *cf, ngx_command_t *cmd, void *conf);
char *sg_arg_choice(ngx_conf_t *cf, ngx_str_t *arg, ngx_conf_enum_t *choices,
                    ngx_uint_t *value);

sg_conf_line_t sg_conf_line(ngx_conf_t *cf);

/* Logs an error with that file and line, and returns NGX_CONF_ERROR. */
char *sg_conf_error_at(ngx_conf_t *cf, sg_conf_line_t line, const char *cause);

/* As ngx_array_push(), but first creates the array if it is NULL. */
void *sg_conf_push(ngx_conf_t *cf, ngx_array_t **array, size_t size);

#endif
