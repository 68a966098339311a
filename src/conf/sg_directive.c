#include "conf/sg_directive.h"

#include "core/limits/sg_rate.h"


bool
sg_arg_option(ngx_str_t *arg, const char *name, ngx_str_t *value)
{
    sg_str_t rest = sg_view(*arg);

    if (!sg_str_skip(&rest, sg_cstr(name))) {
        return false;
    }

    *value = (ngx_str_t){ rest.len, (u_char *) rest.data };

    return true;
}


char *
sg_arg_invalid(ngx_conf_t *cf, ngx_str_t *arg, const char *cause)
{
    ngx_conf_log_error(NGX_LOG_EMERG, cf, 0,
                       "invalid value \"%V\" in \"%V\" directive: %s", arg,
                       &sg_args(cf)[0], cause);

    return NGX_CONF_ERROR;
}


bool
sg_arg_time(ngx_str_t *text, uint64_t *ms)
{
    *ms = sg_time_length(sg_view(*text));

    return *ms != 0;
}


bool
sg_arg_time_or_zero(ngx_str_t *text, uint64_t *ms)
{
    return sg_arg_time(text, ms) || sg_str_among(sg_view(*text), "0 0s 0ms");
}


char *
sg_arg_size(ngx_conf_t *cf, ngx_str_t *arg, off_t *size)
{
    *size = ngx_parse_offset(arg);

    if (*size <= 0 || *size >= NGX_MAX_OFF_T_VALUE) {
        return sg_arg_invalid(cf, arg, "it must be a size, such as 10m");
    }

    return NGX_CONF_OK;
}


char *
sg_arg_field(ngx_conf_t *cf, ngx_str_t *arg, sg_field_t *field)
{
    if (!sg_field_parse(sg_view(*arg), field)) {
        return sg_arg_invalid(cf, arg,
                              "a field is a path such as limit, options.wait, "
                              "urls[], [].url or query:timeout");
    }

    return NGX_CONF_OK;
}


char *
sg_arg_variable(ngx_conf_t *cf, ngx_str_t *arg,
                ngx_http_complex_value_t **value)
{
    ngx_http_compile_complex_value_t compile = { .cf = cf, .value = arg };

    *value = compile.complex_value = ngx_palloc(cf->pool, sizeof(**value));

    if (*value == NULL || ngx_http_compile_complex_value(&compile) != NGX_OK) {
        return NGX_CONF_ERROR;
    }

    return NGX_CONF_OK;
}


char *
sg_arg_choice(ngx_conf_t *cf, ngx_str_t *arg, ngx_conf_enum_t *choices,
              ngx_uint_t *value)
{
    u_char           cause[256], *p;
    ngx_conf_enum_t *choice;

    p = ngx_sprintf(cause, "the choices are");

    for (choice = choices; choice->name.len; choice++) {
        if (sg_str_eq_nocase(sg_view(*arg), sg_view(choice->name))) {
            *value = choice->value;
            return NGX_CONF_OK;
        }

        p = ngx_slprintf(p, cause + sizeof(cause) - 1, "%s %V",
                         choice == choices ? "" : ",", &choice->name);
    }

    *p = '\0';

    return sg_arg_invalid(cf, arg, (char *) cause);
}


char *
sg_set_choice(ngx_conf_t *cf, ngx_command_t *cmd, void *conf)
{
    ngx_uint_t *value = (ngx_uint_t *) ((char *) conf + cmd->offset);

    if (*value != NGX_CONF_UNSET_UINT) {
        return "is duplicate";
    }

    return sg_arg_choice(cf, &sg_args(cf)[1], cmd->post, value);
}


sg_conf_line_t
sg_conf_line(ngx_conf_t *cf)
{
    return (sg_conf_line_t){ cf->conf_file->file.name.data,
                             cf->conf_file->line };
}


char *
sg_conf_error_at(ngx_conf_t *cf, sg_conf_line_t line, const char *cause)
{
    ngx_log_error(NGX_LOG_EMERG, cf->log, 0, "%s in %s:%ui", cause, line.file,
                  line.number);

    return NGX_CONF_ERROR;
}


bool
sg_arg_is_url(ngx_str_t *arg)
{
    ngx_str_t rest;

    return (sg_arg_option(arg, "http://", &rest)
            || sg_arg_option(arg, "https://", &rest))
           && rest.len;
}


void *
sg_conf_push(ngx_conf_t *cf, ngx_array_t **array, size_t size)
{
    if (*array == NULL) {
        *array = ngx_array_create(cf->pool, 2, size);
    }

    return *array ? ngx_array_push(*array) : NULL;
}
