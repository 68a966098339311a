#include "conf/sg_gate_conf.h"

#include <malloc.h>

#include "conf/sg_directive.h"
#include "conf/sg_events_conf.h"
#include "conf/sg_redis_conf.h"
#include "conf/sg_target_conf.h"
#include "core/accounts/sg_accounts_file.h"
#include "os/sg_clock.h"
#include "os/sg_file.h"


#define SG_MIN_LEASE_TTL 1000
#define SG_MAX_CUTS      100
#define SG_DEFAULT_STALE 300000
#define SG_HOUR          3600000

/*
 * Whether no directive has set the penalty.  "off" sets a length, and leaves
 * the count 0.
 */
#define sg_penalty_unset(penalty) ((penalty)->rate.length == 0)


void *
sg_gate_conf_create(ngx_conf_t *cf)
{
    sg_gate_conf_t *gate;

    gate = ngx_pcalloc(cf->pool, sizeof(sg_gate_conf_t));

    if (gate == NULL
        || ngx_array_init(&gate->exempt, cf->pool, 1, sizeof(sg_cidr_t))
               != NGX_OK
        || ngx_array_init(&gate->ticket_tokens, cf->pool, 2,
                          sizeof(sg_digest_t))
               != NGX_OK
        || ngx_array_init(&gate->sources, cf->pool, 4, sizeof(sg_source_t))
               != NGX_OK)
    {
        return NULL;
    }

    gate->store.loaded = sg_now_us();
    gate->store.memory = NGX_CONF_UNSET_SIZE;
    gate->store.failure = NGX_CONF_UNSET_UINT;
    gate->store.lease_ttl = NGX_CONF_UNSET_MSEC;

    return gate;
}


static char *
sg_gate_check_without_redis(ngx_conf_t *cf, sg_gate_conf_t *gate)
{
    u_char                cause[256];
    const sg_workspace_t *metered = gate->store.accounts
                                        ? gate->store.accounts->metered
                                        : NULL;

    if (gate->store.registry) {
        return sg_conf_error_at(
            cf, gate->accounts_line,
            "the \"redis\" of \"scrapegate_accounts\" needs \"scrapegate_redis\"");
    }

    if (metered) {
        ngx_sprintf(
            cause,
            "the \"monthly_credits\" of workspace \"%V\" need \"scrapegate_redis\"%Z",
            &metered->id);
        return sg_conf_error_at(cf, gate->accounts_line, (char *) cause);
    }

    if (gate->store.accounts && gate->store.accounts->with_ceiling) {
        ngx_sprintf(cause,
                    "the \"monthly_credits\" of key \"%V\" of workspace \"%V\" "
                    "need \"scrapegate_redis\"%Z",
                    &gate->store.accounts->with_ceiling->id,
                    &gate->store.accounts->with_ceiling->workspace->id);
        return sg_conf_error_at(cf, gate->accounts_line, (char *) cause);
    }

    if (gate->store.accounts && gate->store.accounts->undated) {
        ngx_sprintf(cause,
                    "the \"next_plan\" of workspace \"%V\" needs "
                    "\"next_plan_at\", or \"scrapegate_redis\"%Z",
                    &gate->store.accounts->undated->id);
        return sg_conf_error_at(cf, gate->accounts_line, (char *) cause);
    }

    if (gate->history_line.file) {
        return sg_conf_error_at(
            cf, gate->history_line,
            "\"scrapegate_history\" needs \"scrapegate_redis\"");
    }

    if (gate->store.batches) {
        return sg_conf_error_at(
            cf, gate->jobs_line,
            "\"scrapegate_jobs\" needs \"scrapegate_redis\"");
    }

    /*
     * A backend's jobs need Redis too, but that is no error: a preset has such
     * routes, and must load without Redis.  They then refuse requests, and its
     * other routes work.
     */
    gate->store.jobs = false;

    if (gate->store.ban.duration == SG_FOREVER) {
        return sg_conf_error_at(cf, gate->ban_line,
                                "\"for=forever\" needs \"scrapegate_redis\"");
    }

    return NGX_CONF_OK;
}


static char *
sg_gate_find_resolver(ngx_conf_t *cf, sg_gate_conf_t *gate)
{
    u_char                    cause[384];
    const char               *name;
    ngx_http_core_loc_conf_t *core;

    core = ngx_http_conf_get_module_loc_conf(cf, ngx_http_core_module);

    if (core->resolver && core->resolver->connections.nelts) {
        gate->store.redis->resolver = core->resolver;
        return NGX_CONF_OK;
    }

    name = sg_redis_conf_unresolved(gate->store.redis);
    if (name == NULL) {
        return NGX_CONF_OK;
    }

    ngx_sprintf(
        cause, "Redis host \"%s\" is not found, and there is no \"resolver\"%Z",
        name);

    return sg_conf_error_at(cf, gate->redis_line, (char *) cause);
}


char *
sg_gate_conf_init(ngx_conf_t *cf, void *conf)
{
    sg_gate_conf_t *gate = conf;

    ngx_conf_init_size_value(gate->store.memory, (size_t) 32 * 1024 * 1024);
    ngx_conf_init_uint_value(gate->store.failure, SG_FAILURE_LOCAL);
    ngx_conf_init_msec_value(gate->store.lease_ttl, 10000);

    if (sg_events_conf_init(cf, gate) != NGX_CONF_OK) {
        return NGX_CONF_ERROR;
    }

    gate->store.durable = gate->store.registry || gate->store.jobs
                          || gate->store.history.days
                          || (gate->store.accounts
                              && (gate->store.accounts->metered
                                  || gate->store.accounts->with_ceiling));

    gate->request_id = ngx_http_get_variable_index(
        cf, &(ngx_str_t) ngx_string("request_id"));

    if (gate->request_id == NGX_ERROR) {
        return NGX_CONF_ERROR;
    }

    if (gate->address_rates.n == 0) {
        gate->address_rates = sg_default_rates;
    }

    if (sg_penalty_unset(&gate->store.lockout)) {
        gate->store.lockout.rate = sg_default_rates.rate[0];
    }

    if (sg_penalty_unset(&gate->store.pause)) {
        gate->store.pause = (sg_penalty_t){ { 3, SG_HOUR }, SG_HOUR };
    }

    if (gate->store.batches && gate->store.redis
        && gate->ticket_tokens.nelts == 0) {
        return sg_conf_error_at(
            cf, gate->jobs_line,
            "\"scrapegate_jobs\" needs a location with \"scrapegate_admin\", for its runners");
    }

    if (sg_target_conf_init(cf, gate) != NGX_CONF_OK) {
        return NGX_CONF_ERROR;
    }

    if (gate->store.redis) {
        return sg_gate_find_resolver(cf, gate);
    }

    return sg_gate_check_without_redis(cf, gate);
}


static void
sg_accounts_cleanup(void *accounts)
{
    sg_accounts_free(accounts);
}


static char *
sg_accounts_options(ngx_conf_t *cf, sg_store_conf_t *store)
{
    ngx_str_t *arg, value;

    store->stale = SG_DEFAULT_STALE;

    for (arg = &sg_args(cf)[2]; arg < sg_args(cf) + cf->args->nelts; arg++) {
        if (sg_arg_is(*arg, "redis")) {
            store->registry = true;

        } else if (!sg_arg_option(arg, "stale=", &value)
                   || !sg_arg_time_or_zero(&value, &store->stale))
        {
            return sg_arg_invalid(cf, arg,
                                  "it must be \"redis\" or stale=TIME");
        }
    }

    if (cf->args->nelts > 2 && !store->registry) {
        return "needs \"redis\" for \"stale=\"";
    }

    return NGX_CONF_OK;
}


char *
sg_set_accounts(ngx_conf_t *cf, ngx_command_t *cmd, void *conf)
{
    bool                loaded;
    void               *data;
    sg_str_t            text;
    ngx_str_t           path = sg_args(cf)[1];
    sg_error_t          error;
    sg_gate_conf_t     *gate = conf;
    ngx_pool_cleanup_t *cleanup;

    if (gate->store.accounts) {
        return "is duplicate";
    }

    cleanup = ngx_pool_cleanup_add(cf->pool, sizeof(sg_accounts_t));

    if (cleanup == NULL || ngx_conf_full_name(cf->cycle, &path, 1) != NGX_OK) {
        return NGX_CONF_ERROR;
    }

    gate->accounts_line = sg_conf_line(cf);
    gate->store.accounts = cleanup->data;
    *gate->store.accounts = (sg_accounts_t){ 0 };
    cleanup->handler = sg_accounts_cleanup;

    data = sg_file_read((char *) path.data, SG_ACCOUNTS_MAX_SIZE, &text,
                        &error);
    loaded = data && sg_accounts_parse(gate->store.accounts, text, &error);

    ngx_free(data);

#ifdef __GLIBC__
    /*
     * Give the JSON parser's freed memory back to the system.  Otherwise each
     * worker would inherit those pages, and copy them one by one as it
     * allocates in them.
     */
    (void) malloc_trim(0);
#endif

    if (!loaded) {
        ngx_conf_log_error(NGX_LOG_EMERG, cf, 0, "accounts file \"%V\": %s",
                           &path, error.text);
        return NGX_CONF_ERROR;
    }

    return sg_accounts_options(cf, &gate->store);
}


char *
sg_set_memory(ngx_conf_t *cf, ngx_command_t *cmd, void *conf)
{
    off_t           size;
    sg_gate_conf_t *gate = conf;

    if (gate->store.memory != NGX_CONF_UNSET_SIZE) {
        return "is duplicate";
    }

    size = ngx_parse_offset(&sg_args(cf)[1]);

    if (size < (off_t) SG_STORE_MIN_MEMORY || size > NGX_MAX_SIZE_T_VALUE) {
        return sg_arg_invalid(cf, &sg_args(cf)[1],
                              "it must be a size of 1m or more");
    }

    gate->store.memory = size;

    return NGX_CONF_OK;
}


char *
sg_set_redis(ngx_conf_t *cf, ngx_command_t *cmd, void *conf)
{
    sg_gate_conf_t *gate = conf;

    if (gate->store.redis) {
        return "is duplicate";
    }

    gate->redis_line = sg_conf_line(cf);
    gate->store.redis = sg_redis_conf(cf);

    return gate->store.redis ? NGX_CONF_OK : NGX_CONF_ERROR;
}


char *
sg_set_lease_ttl(ngx_conf_t *cf, ngx_command_t *cmd, void *conf)
{
    uint64_t        ttl;
    sg_gate_conf_t *gate = conf;

    if (gate->store.lease_ttl != NGX_CONF_UNSET_MSEC) {
        return "is duplicate";
    }

    if (!sg_arg_time(&sg_args(cf)[1], &ttl) || ttl < SG_MIN_LEASE_TTL) {
        return sg_arg_invalid(cf, &sg_args(cf)[1],
                              "it must be a time of 1s or more");
    }

    gate->store.lease_ttl = ttl;

    return NGX_CONF_OK;
}


char *
sg_set_address_rate(ngx_conf_t *cf, ngx_command_t *cmd, void *conf)
{
    ngx_uint_t      i;
    const char     *cause;
    sg_gate_conf_t *gate = conf;

    if (gate->address_rates.n) {
        return "is duplicate";
    }

    for (i = 1; i < cf->args->nelts; i++) {
        cause = sg_rates_add(&gate->address_rates, sg_view(sg_args(cf)[i]));
        if (cause) {
            return sg_arg_invalid(cf, &sg_args(cf)[i], cause);
        }
    }

    return NGX_CONF_OK;
}


char *
sg_set_penalty(ngx_conf_t *cf, ngx_command_t *cmd, void *conf)
{
    ngx_str_t    *args = sg_args(cf), value;
    const char   *cause;
    sg_penalty_t *penalty = (sg_penalty_t *) ((char *) conf + cmd->offset);

    if (!sg_penalty_unset(penalty)) {
        return "is duplicate";
    }

    if (sg_args_are_off(cf)) {
        penalty->rate.length = 1;
        return NGX_CONF_OK;
    }

    cause = sg_rate_parse(sg_view(args[1]), &penalty->rate);
    if (cause) {
        return sg_arg_invalid(cf, &args[1], cause);
    }

    if (cf->args->nelts == 3
        && (!sg_arg_option(&args[2], "for=", &value)
            || !sg_arg_time(&value, &penalty->duration)))
    {
        return sg_arg_invalid(cf, &args[2],
                              "it must be for=TIME, 366d at most");
    }

    return NGX_CONF_OK;
}


char *
sg_set_ban(ngx_conf_t *cf, ngx_command_t *cmd, void *conf)
{
    sg_gate_conf_t *gate = conf;

    gate->ban_line = sg_conf_line(cf);

    if (cf->args->nelts == 2 && !sg_args_are_off(cf)) {
        return "needs \"for=TIME\" or \"for=forever\"";
    }

    if (cf->args->nelts == 3
        && (sg_arg_is(sg_args(cf)[2], "for=forever")
            || sg_arg_is(sg_args(cf)[2], "forever")))
    {
        gate->store.ban.duration = SG_FOREVER;
        cf->args->nelts--;
    }

    return sg_set_penalty(cf, cmd, conf);
}


char *
sg_set_domain_pause(ngx_conf_t *cf, ngx_command_t *cmd, void *conf)
{
    char         *rc = sg_set_penalty(cf, cmd, conf);
    sg_penalty_t *pause = &((sg_gate_conf_t *) conf)->store.pause;

    if (pause->duration == 0) {
        pause->duration = pause->rate.length;
    }

    if (rc == NGX_CONF_OK && pause->rate.count > SG_MAX_CUTS) {
        return "counts 100 cuts at most";
    }

    return rc;
}


char *
sg_set_exempt(ngx_conf_t *cf, ngx_command_t *cmd, void *conf)
{
    sg_cidr_t      *cidr;
    ngx_uint_t      i;
    const char     *cause;
    sg_gate_conf_t *gate = conf;

    for (i = 1; i < cf->args->nelts; i++) {
        cidr = ngx_array_push(&gate->exempt);
        if (cidr == NULL) {
            return NGX_CONF_ERROR;
        }

        cause = sg_cidr_parse(sg_view(sg_args(cf)[i]), cidr);
        if (cause) {
            return sg_arg_invalid(cf, &sg_args(cf)[i], cause);
        }
    }

    return NGX_CONF_OK;
}


sg_gate_conf_t *
sg_gate_use_jobs(ngx_conf_t *cf)
{
    sg_gate_conf_t *gate = ngx_http_conf_get_module_main_conf(
        cf, ngx_http_scrapegate_module);

    gate->store.jobs = true;
    gate->jobs_line = sg_conf_line(cf);

    return gate;
}
