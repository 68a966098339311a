/*
 * A URL may hold a password, so no message here quotes one.
 */

#include "redis/sg_redis_conf.h"

#include "core/sg_accounts.h"
#include "core/sg_query.h"
#include "os/sg_file.h"


#define SG_REDIS_MAX_TIMEOUT  60000
#define SG_REDIS_MAX_PASSWORD 4096


static const char *
sg_redis_unescape(ngx_conf_t *cf, sg_str_t text, ngx_str_t *result)
{
    result->data = ngx_pnalloc(cf->pool, text.len + 1);
    if (result->data == NULL) {
        return "out of memory";
    }

    result->len = sg_query_unescape(text, result->data).len;

    return NULL;
}


/* Takes "user:password@", ":password@" or "user@" from the front. */
static const char *
sg_redis_take_login(ngx_conf_t *cf, sg_redis_conf_t *conf, sg_str_t *url)
{
    size_t      at;
    sg_str_t    login, user;
    const char *error;

    for (at = url->len; at && url->data[at - 1] != '@'; at--) {
        /* void */
    }

    if (at == 0) {
        return NULL;
    }

    login = sg_str(url->data, at - 1);
    *url = sg_str(url->data + at, url->len - at);

    user = sg_str_cut(&login, ':');
    error = sg_redis_unescape(cf, user, &conf->user);

    return error ? error : sg_redis_unescape(cf, login, &conf->password);
}


static const char *
sg_redis_set_db(sg_redis_conf_t *conf, sg_str_t text)
{
    conf->db = ngx_atoi((u_char *) text.data, text.len);

    return conf->db == NGX_ERROR ? "the database must be a number" : NULL;
}


static const char *
sg_redis_add_address(ngx_conf_t *cf, sg_redis_conf_t *conf, sg_str_t address)
{
    ngx_url_t   u;
    ngx_addr_t *addrs;

    ngx_memzero(&u, sizeof(ngx_url_t));

    u.url.data = (u_char *) address.data;
    u.url.len = address.len;
    u.default_port = 6379;

    if (ngx_parse_url(cf->pool, &u) != NGX_OK) {
        return u.err ? u.err : "invalid address";
    }

    addrs = ngx_array_push_n(&conf->addrs, u.naddrs);
    if (addrs == NULL) {
        return "out of memory";
    }

    ngx_memcpy(addrs, u.addrs, u.naddrs * sizeof(ngx_addr_t));

    return NULL;
}


static const char *
sg_redis_url(ngx_conf_t *cf, sg_redis_conf_t *conf, sg_str_t url)
{
    sg_str_t    address;
    const char *error;

    address = url;

    if (sg_str_skip(&url, sg_literal("unix:"))) {
        return sg_redis_add_address(cf, conf, address);
    }

    if (!sg_str_skip(&url, sg_literal("redis://"))) {
        return "it must start with \"redis://\" or \"unix:\"";
    }

    error = sg_redis_take_login(cf, conf, &url);
    if (error) {
        return error;
    }

    address = sg_str_cut(&url, '/');
    error = url.len ? sg_redis_set_db(conf, url) : NULL;

    return error ? error : sg_redis_add_address(cf, conf, address);
}


static const char *
sg_redis_password_file(ngx_conf_t *cf, sg_redis_conf_t *conf, sg_str_t name)
{
    static sg_error_t error;

    void     *data;
    sg_str_t  text;
    ngx_str_t path = { name.len, (u_char *) name.data };

    if (ngx_conf_full_name(cf->cycle, &path, 1) != NGX_OK) {
        return "out of memory";
    }

    data = sg_file_read((char *) path.data, SG_REDIS_MAX_PASSWORD, &text,
                        &error);
    if (data == NULL) {
        return error.text;
    }

    text = sg_str_trim(sg_str_without_bom(text));

    conf->password = (ngx_str_t){ text.len, (u_char *) text.data };
    conf->password.data = ngx_pstrdup(cf->pool, &conf->password);

    ngx_free(data);

    if (conf->password.data == NULL) {
        return "out of memory";
    }

    if (text.len == 0 || memchr(conf->password.data, '\0', text.len)
        || memchr(conf->password.data, '\n', text.len))
    {
        return "the file must hold the password alone, on one line of UTF-8";
    }

    return NULL;
}


static const char *
sg_redis_option(ngx_conf_t *cf, sg_redis_conf_t *conf, sg_str_t name,
                sg_str_t value)
{
    ngx_str_t text = { value.len, (u_char *) value.data };

    if (sg_str_eq(name, sg_literal("prefix"))) {
        conf->prefix = text;
        return sg_id_valid(value) ? NULL : "a prefix is " SG_ID_RULE;
    }

    if (sg_str_eq(name, sg_literal("timeout"))) {
        conf->timeout = ngx_parse_time(&text, 0);

        return conf->timeout == 0 || conf->timeout > SG_REDIS_MAX_TIMEOUT
                   ? "it must be a time from 1ms to 60s"
                   : NULL;
    }

    if (sg_str_eq(name, sg_literal("password_file"))) {
        return sg_redis_password_file(cf, conf, value);
    }

    if (sg_str_eq(name, sg_literal("user"))) {
        conf->user = text;
        return NULL;
    }

    if (sg_str_eq(name, sg_literal("db"))) {
        return sg_redis_set_db(conf, value);
    }

    return "unknown option";
}


static ngx_int_t
sg_redis_argument(ngx_conf_t *cf, sg_redis_conf_t *conf, ngx_str_t *arg,
                  bool first)
{
    sg_str_t    name, value;
    const char *error;

    value = sg_view(*arg);
    name = sg_str_cut(&value, '=');

    if (first || memchr(name.data, ':', name.len)) {
        error = first ? sg_redis_url(cf, conf, sg_view(*arg))
                      : "only one may be given";
        if (error) {
            ngx_conf_log_error(NGX_LOG_EMERG, cf, 0, "invalid Redis URL: %s",
                               error);
            return NGX_ERROR;
        }

        return NGX_OK;
    }

    if (sg_str_eq(name, sg_literal("password"))) {
        ngx_conf_log_error(NGX_LOG_EMERG, cf, 0,
                           "invalid parameter \"password\": put it in the URL "
                           "or use \"password_file=\"");
        return NGX_ERROR;
    }

    error = sg_redis_option(cf, conf, name, value);
    if (error) {
        ngx_conf_log_error(NGX_LOG_EMERG, cf, 0, "invalid parameter \"%V\": %s",
                           arg, error);
        return NGX_ERROR;
    }

    return NGX_OK;
}


sg_redis_conf_t *
sg_redis_conf(ngx_conf_t *cf)
{
    ngx_str_t       *args;
    ngx_uint_t       i;
    sg_redis_conf_t *conf;

    conf = ngx_pcalloc(cf->pool, sizeof(sg_redis_conf_t));

    if (conf == NULL
        || ngx_array_init(&conf->addrs, cf->pool, 2, sizeof(ngx_addr_t))
               != NGX_OK)
    {
        return NULL;
    }

    ngx_str_set(&conf->prefix, "sg");
    conf->timeout = 200;

    args = cf->args->elts;

    for (i = 1; i < cf->args->nelts; i++) {
        if (sg_redis_argument(cf, conf, &args[i], i == 1) != NGX_OK) {
            return NULL;
        }
    }

    if (conf->user.len && conf->password.len == 0) {
        ngx_conf_log_error(
            NGX_LOG_EMERG, cf, 0,
            "the Redis user has no password: write "
            "\"redis://user:password@\" or \"redis://:password@\", "
            "or use \"password_file=\"");
        return NULL;
    }

    return conf;
}
