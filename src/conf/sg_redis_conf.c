/*
 * Parses scrapegate_redis.  A URL may hold a password, so no message here may
 * quote one.  The functions that return a string return an error message, or
 * NULL on success.
 */

#include "conf/sg_redis_conf.h"

#include "core/accounts/sg_accounts.h"
#include "core/base/sg_query.h"
#include "os/sg_file.h"
#include "redis/sg_tls.h"


#define SG_REDIS_MAX_TIMEOUT 60000
#define SG_REDIS_CHANNEL     "%V:v1:news"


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


/*
 * Removes "user:password@", ":password@" or "user@" from the front of the URL,
 * and stores its parts.
 */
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

    if (error) {
        return error;
    }

    return sg_redis_unescape(cf, login, &conf->password);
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
    sg_str_t       host;
    ngx_uint_t     i;
    sg_endpoint_t *seed;
    ngx_url_t      u = { .url = { address.len, (u_char *) address.data },
                         .default_port = 6379,
                         .no_resolve = 1 };

    if (ngx_parse_url(cf->pool, &u) != NGX_OK) {
        return u.err ? u.err : "invalid address";
    }

    host = u.family == AF_UNIX ? address : sg_view(u.host);

    if (sg_str_skip(&host, sg_literal("["))) {
        host.len--;
    }

    seed = ngx_array_push(&conf->seeds);

    if (seed == NULL || !sg_endpoint_set(seed, host, u.port)) {
        return "invalid host";
    }

    /*
     * A name that cannot be resolved now is no error here, because nginx's
     * resolver may find it later.
     */

    if (seed->naddrs == 0
        && (!seed->is_name || ngx_inet_resolve_host(cf->pool, &u) == NGX_OK))
    {
        for (i = 0; i < u.naddrs; i++) {
            sg_endpoint_add(seed, u.addrs[i].sockaddr, u.addrs[i].socklen);
        }
    }

    return NULL;
}


static const char *
sg_redis_url(ngx_conf_t *cf, sg_redis_conf_t *conf, sg_str_t url)
{
    bool        tls;
    sg_str_t    address;
    const char *error;

    address = url;

    if (sg_str_skip(&url, sg_literal("unix:"))) {
        return sg_redis_add_address(cf, conf, address);
    }

    tls = sg_str_skip(&url, sg_literal("rediss://"));

    if (!tls && !sg_str_skip(&url, sg_literal("redis://"))) {
        return "it must start with \"redis://\", \"rediss://\" or \"unix:\"";
    }

    if (conf->seeds.nelts && tls != conf->tls) {
        return "all must have the same scheme";
    }

    conf->tls = tls;

    error = sg_redis_take_login(cf, conf, &url);
    if (error) {
        return error;
    }

    address = sg_str_cut(&url, '/');


    if (url.len) {
        error = sg_redis_set_db(conf, url);
        if (error) {
            return error;
        }
    }

    return sg_redis_add_address(cf, conf, address);
}


static const char *
sg_redis_password_file(ngx_conf_t *cf, ngx_str_t *password, sg_str_t name)
{
    static sg_error_t error;

    char      secret[SG_SECRET_SIZE];
    ngx_str_t path = { name.len, (u_char *) name.data };

    if (ngx_conf_full_name(cf->cycle, &path, 1) != NGX_OK) {
        return "out of memory";
    }

    if (!sg_file_secret((char *) path.data, "password", secret, &error)) {
        return error.text;
    }

    *password = (ngx_str_t){ ngx_strlen(secret), (u_char *) secret };
    password->data = ngx_pstrdup(cf->pool, password);

    return password->data ? NULL : "out of memory";
}


static const char *
sg_redis_option(ngx_conf_t *cf, sg_redis_conf_t *conf, sg_str_t name,
                sg_str_t value)
{
    struct {
        const char *name;
        ngx_str_t  *value;
    } texts[] = {
        { "user", &conf->user }, { "sentinel", &conf->sentinel },
        { "ca", &conf->ca },     { "cert", &conf->cert },
        { "key", &conf->key },
    };

    size_t    i;
    ngx_str_t text = { value.len, (u_char *) value.data };

    if (sg_str_eq(name, sg_literal("prefix"))) {
        conf->prefix = text;
        return sg_id_valid(value) ? NULL : "a prefix is " SG_ID_RULE;
    }

    if (sg_str_eq(name, sg_literal("timeout"))) {
        conf->timeout = ngx_parse_time(&text, 0);

        if (conf->timeout == 0 || conf->timeout > SG_REDIS_MAX_TIMEOUT) {
            return "it must be a time from 1ms to 60s";
        }

        return NULL;
    }

    if (sg_str_eq(name, sg_literal("password_file"))) {
        return sg_redis_password_file(cf, &conf->password, value);
    }

    if (sg_str_eq(name, sg_literal("sentinel_password_file"))) {
        return sg_redis_password_file(cf, &conf->sentinel_password, value);
    }

    if (sg_str_eq(name, sg_literal("cluster")) && value.len == 0) {
        conf->cluster = true;
        return NULL;
    }

    for (i = 0; i < sg_countof(texts); i++) {
        if (sg_str_eq(name, sg_cstr(texts[i].name))) {
            *texts[i].value = text;
            return value.len ? NULL : "it needs a value";
        }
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
        error = sg_redis_url(cf, conf, sg_view(*arg));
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


static const char *
sg_redis_conflict(sg_redis_conf_t *conf)
{
    if (conf->user.len && conf->password.len == 0) {
        return "the Redis user has no password: write \"redis://user:password@\" "
               "or \"redis://:password@\", or use \"password_file=\"";
    }

    if (conf->seeds.nelts > 1 && !conf->cluster && conf->sentinel.len == 0) {
        return "several Redis URLs need \"sentinel=NAME\" or \"cluster\"";
    }

    if (conf->cluster && (conf->sentinel.len || conf->db)) {
        return "a Redis cluster has no sentinels and only database 0";
    }

    if (!conf->tls && (conf->ca.len || conf->cert.len || conf->key.len)) {
        return "\"ca=\", \"cert=\" and \"key=\" need a \"rediss://\" URL";
    }

    if (conf->key.len && conf->cert.len == 0) {
        return "\"key=\" needs \"cert=\"";
    }

    return NULL;
}


sg_redis_conf_t *
sg_redis_conf(ngx_conf_t *cf)
{
    ngx_str_t       *args;
    ngx_uint_t       i;
    const char      *error;
    sg_redis_conf_t *conf;

    conf = ngx_pcalloc(cf->pool, sizeof(sg_redis_conf_t));

    if (conf == NULL
        || ngx_array_init(&conf->seeds, cf->pool, 1, sizeof(sg_endpoint_t))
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

    error = sg_redis_conflict(conf);
    if (error) {
        ngx_conf_log_error(NGX_LOG_EMERG, cf, 0, "%s", error);
        return NULL;
    }

    conf->channel.data = ngx_pnalloc(cf->pool, conf->prefix.len
                                                   + sizeof(SG_REDIS_CHANNEL));
    if (conf->channel.data == NULL) {
        return NULL;
    }

    conf->channel.len = ngx_sprintf(conf->channel.data, SG_REDIS_CHANNEL,
                                    &conf->prefix)
                        - conf->channel.data;

    return !conf->tls || sg_tls_configure(cf, conf) == NGX_OK ? conf : NULL;
}


const char *
sg_redis_conf_unresolved(sg_redis_conf_t *conf)
{
    ngx_uint_t     i;
    sg_endpoint_t *seed = conf->seeds.elts;

    for (i = 0; i < conf->seeds.nelts; i++) {
        if (seed[i].naddrs == 0) {
            return seed[i].host;
        }
    }

    return NULL;
}
