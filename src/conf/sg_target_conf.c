#include "conf/sg_target_conf.h"


static char *
sg_target_option(ngx_conf_t *cf, ngx_str_t *arg, sg_target_limit_t *limit)
{
    ngx_str_t   value;
    const char *cause = NULL;

    if (sg_arg_option(arg, "concurrency=", &value)) {
        limit->concurrency = ngx_atoi(value.data, value.len);

        if (limit->concurrency < 1
            || limit->concurrency > SG_TARGET_MAX_CONCURRENCY) {
            cause = "it must be from 1 to 1000000; \"deny\" allows none";
        }

    } else if (sg_arg_option(arg, "rate=", &value)) {
        cause = sg_rate_parse(sg_view(value), &limit->rate);

    } else if (sg_arg_option(arg, "wait=", &value)) {
        if (!sg_arg_time_or_zero(&value, &limit->wait)) {
            cause = "it must be a time, such as 10s, or 0";
        }

    } else if (sg_arg_option(arg, "backoff=", &value)) {
        limit->backoff = sg_str_among(sg_view(value), "on");

        if (!sg_str_among(sg_view(value), "on off")) {
            cause = "it must be backoff=on or backoff=off";
        }

    } else if (sg_arg_is(*arg, "deny")) {
        limit->deny = true;

        if (cf->args->nelts > 3) {
            cause = "a denied target has no other options";
        }

    } else {
        cause = "one domain comes first, and then \"deny\", or concurrency=N, "
                "rate=RATE, wait=TIME and backoff=on|off";
    }

    return cause ? sg_arg_invalid(cf, arg, cause) : NGX_CONF_OK;
}


static bool
sg_target_option_repeats(ngx_conf_t *cf, ngx_str_t *arg)
{
    sg_str_t   option, name = sg_view(*arg);
    ngx_str_t *earlier;

    name = sg_str_cut(&name, '=');

    for (earlier = &sg_args(cf)[2]; earlier < arg; earlier++) {
        option = sg_view(*earlier);

        if (sg_str_eq(sg_str_cut(&option, '='), name)) {
            return true;
        }
    }

    return false;
}


char *
sg_set_target_limit(ngx_conf_t *cf, ngx_command_t *cmd, void *conf)
{
    u_char           *text;
    sg_host_t         name;
    ngx_str_t        *arg = &sg_args(cf)[1];
    const char       *cause;
    sg_gate_conf_t   *gate = conf;
    sg_target_rule_t *rule;

    cause = sg_target_name(sg_view(*arg), &name);

    /* Without this, a forgotten "*" would allow a host that is called deny. */

    if (sg_str_has(sg_view(*arg), '=')
        || sg_str_among(sg_view(*arg), "deny off")) {
        cause = "a domain or \"*\" comes first";
    }

    if (cause) {
        return sg_arg_invalid(cf, arg, cause);
    }

    rule = sg_conf_push(cf, &gate->target_limits, sizeof(*rule));
    text = ngx_pstrdup(cf->pool,
                       &(ngx_str_t){ name.len, (u_char *) name.text });

    if (rule == NULL || text == NULL) {
        return NGX_CONF_ERROR;
    }

    *rule = (sg_target_rule_t){ sg_str(text, name.len), SG_TARGET_DEFAULT_LIMIT,
                                SG_GIVES_ALL };

    for (arg++; arg < sg_args(cf) + cf->args->nelts; arg++) {
        if (sg_target_option(cf, arg, &rule->limit) != NGX_CONF_OK) {
            return NGX_CONF_ERROR;
        }

        if (sg_target_option_repeats(cf, arg)) {
            return sg_arg_invalid(cf, arg, "that option is given twice");
        }
    }

    gate->store.targets = true;

    return NGX_CONF_OK;
}


static void
sg_suffixes_cleanup(void *suffixes)
{
    psl_free(suffixes);
}


static char *
sg_target_conf_load_suffixes(ngx_conf_t *cf, sg_target_rules_t *rules)
{
    ngx_pool_cleanup_t *cleanup;

    cleanup = ngx_pool_cleanup_add(cf->pool, 0);
    if (cleanup == NULL) {
        return NGX_CONF_ERROR;
    }

    /* The system's list, or the one that is built into libpsl if it is newer. */

    rules->suffixes = cleanup->data = psl_latest(NULL);
    cleanup->handler = sg_suffixes_cleanup;

    if (rules->suffixes == NULL) {
        ngx_log_error(
            NGX_LOG_EMERG, cf->log, 0,
            "\"scrapegate_target_limit\" and \"scrapegate_history\" "
            "need the Public Suffix List; install the package \"publicsuffix\"");
        return NGX_CONF_ERROR;
    }

    return NGX_CONF_OK;
}


char *
sg_target_conf_init(ngx_conf_t *cf, sg_gate_conf_t *gate)
{
    sg_target_rules_t      *rules = &gate->store.target_rules;
    const sg_target_rule_t *twice;

    if (!gate->store.targets) {
        return gate->store.history.days
                   ? sg_target_conf_load_suffixes(cf, rules)
                   : NGX_CONF_OK;
    }

    rules->configured.rule = gate->target_limits->elts;
    rules->configured.n = gate->target_limits->nelts;

    twice = sg_target_table_sort(&rules->configured);

    if (twice) {
        ngx_log_error(NGX_LOG_EMERG, cf->log, 0,
                      "\"scrapegate_target_limit\" is duplicate for \"%V\"",
                      &twice->domain);
        return NGX_CONF_ERROR;
    }

    return sg_target_conf_load_suffixes(cf, rules);
}
