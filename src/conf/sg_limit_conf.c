#include "conf/sg_limit_conf.h"


#define SG_POOL_TAG       "~pool:"
#define SG_MAX_QUEUE_SIZE 100000
#define SG_MAX_CAPACITY   1000000

#define sg_limit_conf_of(cmd, conf)                                            \
    ((sg_limit_conf_t *) ((char *) (conf) + (cmd)->offset))


void
sg_limit_conf_init(sg_limit_conf_t *limits)
{
    limits->budget = NGX_CONF_UNSET_PTR;
    limits->concurrency = NGX_CONF_UNSET_UINT;
    limits->queue = (sg_queue_conf_t){ .timeout = SG_QUEUE_TIMEOUT,
                                       .size = SG_QUEUE_SIZE,
                                       .batch_wait = SG_QUEUE_TIMEOUT };
    limits->slots = NGX_CONF_UNSET_PTR;
    limits->pool = NGX_CONF_UNSET_PTR;
}


void
sg_limit_conf_merge(sg_limit_conf_t *prev, sg_limit_conf_t *limits)
{
    if (limits->concurrency == NGX_CONF_UNSET_UINT) {
        limits->queue = prev->queue;
    }

    if (limits->slots == NGX_CONF_UNSET_PTR) {
        limits->slots_line = prev->slots_line;
    }

    ngx_conf_merge_ptr_value(limits->slots, prev->slots, NULL);
    ngx_conf_merge_ptr_value(limits->budget, prev->budget, NULL);
    ngx_conf_merge_uint_value(limits->concurrency, prev->concurrency,
                              SG_CONCURRENCY_REJECT);
    ngx_conf_merge_ptr_value(limits->pool, prev->pool, NULL);
}


static bool
sg_arg_count(ngx_str_t *text, ngx_int_t min, ngx_int_t max, ngx_int_t *count)
{
    *count = ngx_atoi(text->data, text->len);

    return *count >= min && *count <= max;
}


static char *
sg_set_reject_option(ngx_conf_t *cf, ngx_str_t *arg, sg_queue_conf_t *queue)
{
    ngx_str_t value;

    if (sg_arg_option(arg, "batch_wait=", &value)
        && sg_arg_time_or_zero(&value, &queue->batch_wait))
    {
        return NGX_CONF_OK;
    }

    return sg_arg_invalid(cf, arg,
                          "it must be batch_wait=TIME or batch_wait=0; only "
                          "\"queue\" has options for its timeout and size");
}


static char *
sg_set_queue_option(ngx_conf_t *cf, ngx_str_t *arg, sg_queue_conf_t *queue)
{
    ngx_str_t value;

    if ((sg_arg_option(arg, "timeout=", &value)
         && sg_arg_time(&value, &queue->timeout))
        || (sg_arg_option(arg, "size=", &value)
            && sg_arg_count(&value, 1, SG_MAX_QUEUE_SIZE, &queue->size)))
    {
        return NGX_CONF_OK;
    }

    return sg_arg_invalid(
        cf, arg, "it must be timeout=TIME, or size=N from 1 to 100000");
}


char *
sg_set_concurrency(ngx_conf_t *cf, ngx_command_t *cmd, void *conf)
{
    char            *rc;
    ngx_str_t       *arg;
    sg_limit_conf_t *limits = sg_limit_conf_of(cmd, conf);

    if (limits->concurrency != NGX_CONF_UNSET_UINT) {
        return "is duplicate";
    }

    rc = sg_arg_choice(cf, &sg_args(cf)[1], cmd->post, &limits->concurrency);

    for (arg = &sg_args(cf)[2];
         rc == NGX_CONF_OK && arg < sg_args(cf) + cf->args->nelts; arg++)
    {
        if (limits->concurrency == SG_CONCURRENCY_QUEUE) {
            rc = sg_set_queue_option(cf, arg, &limits->queue);

        } else if (limits->concurrency == SG_CONCURRENCY_REJECT) {
            rc = sg_set_reject_option(cf, arg, &limits->queue);

        } else {
            rc = sg_arg_invalid(cf, arg,
                                "only \"queue\" and \"reject\" have options");
        }
    }

    return rc;
}


char *
sg_set_slots(ngx_conf_t *cf, ngx_command_t *cmd, void *conf)
{
    sg_limit_conf_t *limits = sg_limit_conf_of(cmd, conf);

    if (limits->slots != NGX_CONF_UNSET_PTR) {
        return "is duplicate";
    }

    if (sg_args_are_off(cf)) {
        limits->slots = NULL;
        return NGX_CONF_OK;
    }

    limits->slots = ngx_palloc(cf->pool, sizeof(sg_field_t));
    if (limits->slots == NULL) {
        return NGX_CONF_ERROR;
    }

    limits->slots_line = sg_conf_line(cf);

    return sg_arg_field(cf, &sg_args(cf)[1], limits->slots);
}


ngx_int_t
sg_pools_add(ngx_conf_t *cf, ngx_array_t **pools, const sg_pool_t *pool)
{
    ngx_uint_t i;
    sg_pool_t *listed;

    if (*pools == NULL) {
        *pools = ngx_array_create(cf->pool, 2, sizeof(sg_pool_t));
        if (*pools == NULL) {
            return NGX_ERROR;
        }
    }

    listed = (*pools)->elts;

    for (i = 0; i < (*pools)->nelts; i++) {
        if (sg_str_eq(listed[i].tag, pool->tag)) {
            listed[i].slots = ngx_max(listed[i].slots, pool->slots);
            return NGX_OK;
        }
    }

    listed = ngx_array_push(*pools);
    if (listed == NULL) {
        return NGX_ERROR;
    }

    *listed = *pool;

    return NGX_OK;
}


char *
sg_set_capacity(ngx_conf_t *cf, ngx_command_t *cmd, void *conf)
{
    u_char          *tag;
    ngx_int_t        slots;
    ngx_str_t        value, *args = sg_args(cf);
    sg_pool_t       *pool;
    sg_limit_conf_t *limits = sg_limit_conf_of(cmd, conf);

    if (limits->pool != NGX_CONF_UNSET_PTR) {
        return "is duplicate";
    }

    if (sg_args_are_off(cf)) {
        limits->pool = NULL;
        return NGX_CONF_OK;
    }

    if (!sg_id_valid(sg_view(args[1])) || args[1].len > 32) {
        return sg_arg_invalid(
            cf, &args[1], "a pool's name is an id of 32 characters at most");
    }

    if (cf->args->nelts < 3
        || !sg_arg_count(&args[2], 0, SG_MAX_CAPACITY, &slots)) {
        return "needs a name and a number of slots, 1000000 at most";
    }

    pool = limits->pool = ngx_pcalloc(cf->pool, sizeof(sg_pool_t));
    tag = ngx_pnalloc(cf->pool, SG_ID_MAX);

    if (pool == NULL || tag == NULL) {
        return NGX_CONF_ERROR;
    }

    pool->tag = sg_str(tag, ngx_sprintf(tag, SG_POOL_TAG "%V", &args[1]) - tag);
    pool->slots = slots;

    if (cf->args->nelts == 4
        && !(sg_arg_option(&args[3], "wait=", &value)
             && sg_arg_time_or_zero(&value, &pool->wait)))
    {
        return sg_arg_invalid(cf, &args[3], "it must be wait=TIME");
    }

    return NGX_CONF_OK;
}


char *
sg_set_rate(ngx_conf_t *cf, ngx_command_t *cmd, void *conf)
{
    ngx_str_t       *arg = &sg_args(cf)[1];
    const char      *cause;
    sg_budget_t     *budget;
    sg_limit_conf_t *limits = sg_limit_conf_of(cmd, conf);

    if (limits->budget != NGX_CONF_UNSET_PTR) {
        return "is duplicate";
    }

    if (sg_args_are_off(cf)) {
        limits->budget = NULL;
        return NGX_CONF_OK;
    }

    if (!sg_id_valid(sg_view(*arg))) {
        return sg_arg_invalid(
            cf, arg, "the budget's name comes first, and is " SG_ID_RULE);
    }

    budget = limits->budget = ngx_pcalloc(cf->pool, sizeof(sg_budget_t));
    if (budget == NULL) {
        return NGX_CONF_ERROR;
    }

    budget->name = sg_view(*arg);
    budget->fingerprint = sg_fingerprint(0, budget->name);

    for (arg++; arg < sg_args(cf) + cf->args->nelts; arg++) {
        if (sg_arg_is(*arg, "per=address") || sg_arg_is(*arg, "per=caller")) {
            budget->per_address = sg_arg_is(*arg, "per=address");
            continue;
        }

        if (sg_str_has(sg_view(*arg), '=')) {
            return sg_arg_invalid(cf, arg,
                                  "it must be per=caller or per=address");
        }

        cause = sg_rates_add(&budget->rates, sg_view(*arg));
        if (cause) {
            return sg_arg_invalid(cf, arg, cause);
        }
    }

    return budget->rates.n ? NGX_CONF_OK : "needs a rate, such as 10/1m";
}
