#include "conf/sg_jobs_conf.h"

#include "conf/sg_directive.h"
#include "conf/sg_events_conf.h"
#include "conf/sg_gate_conf.h"
#include "conf/sg_service_conf.h"
#include "nginx_hooks/sg_threads.h"
#include "store/jobs/sg_spool_space.h"


#define SG_GIB ((off_t) 1024 * 1024 * 1024)

/*
 * Registers the spool with nginx, which creates the directory at startup and
 * gives it to the workers' user.
 */
static char *
sg_jobs_spool(ngx_conf_t *cf, sg_store_conf_t *store, sg_jobs_conf_t *jobs)
{
    ngx_path_t *path = ngx_pcalloc(cf->pool, sizeof(ngx_path_t));

    if (jobs->spool.len == 0) {
        return "needs spool=DIRECTORY";
    }

    if (path == NULL
        || ngx_conf_full_name(cf->cycle, &jobs->spool, 1) != NGX_OK) {
        return NGX_CONF_ERROR;
    }

    if (jobs->spool.data[0] != '/') {
        return "needs an absolute path for its spool, or for nginx's prefix";
    }

    path->name = jobs->spool;
    path->conf_file = cf->conf_file->file.name.data;
    path->line = cf->conf_file->line;

    if (ngx_add_path(cf, &path) != NGX_OK
        || sg_spool_space_add(cf, store, (char *) jobs->spool.data,
                              jobs->retention, jobs->threads)
               != NGX_OK)
    {
        return NGX_CONF_ERROR;
    }

    return NGX_CONF_OK;
}


static char *
sg_jobs_time(ngx_conf_t *cf, ngx_str_t *arg, ngx_str_t *value, uint64_t *ms)
{
    if (!sg_arg_time(value, ms)) {
        return sg_arg_invalid(cf, arg, "it must be a time, 366d at most");
    }

    return NGX_CONF_OK;
}


static char *
sg_jobs_option(ngx_conf_t *cf, sg_jobs_conf_t *jobs, ngx_str_t *arg)
{
    ngx_str_t value, *allowed;

    if (sg_arg_option(arg, "deliver_allow=", &value)) {
        allowed = ngx_array_push(&jobs->allow);

        if (allowed == NULL) {
            return NGX_CONF_ERROR;
        }

        *allowed = value;

        return sg_events_conf_allow(cf, arg, &value);
    }

    if (sg_arg_option(arg, "max_download=", &value)) {
        return sg_arg_size(cf, &value, &jobs->max_download);
    }

    if (sg_arg_option(arg, "max_file=", &value)) {
        return sg_arg_size(cf, &value, &jobs->max_file);
    }

    if (sg_arg_option(arg, "webhook_max=", &value)) {
        return sg_arg_size(cf, &value, &jobs->webhook_max);
    }

    if (sg_arg_option(arg, "sync_wait=", &value)) {
        return sg_jobs_time(cf, arg, &value, &jobs->sync_wait);
    }

    if (sg_arg_option(arg, "retention=", &value)) {
        return sg_jobs_time(cf, arg, &value, &jobs->retention);
    }

    if (sg_arg_option(arg, "webhook_timeout=", &value)) {
        return sg_jobs_time(cf, arg, &value, &jobs->webhook_timeout);
    }

    if (!sg_arg_option(arg, "spool=", &jobs->spool)) {
        return sg_arg_invalid(cf, arg, "there is no such option");
    }

    return NGX_CONF_OK;
}


char *
sg_set_jobs(ngx_conf_t *cf, ngx_command_t *cmd, void *conf)
{
    char           *rc = sg_service_create(cf, cmd, conf);
    ngx_uint_t      i;
    sg_jobs_conf_t *jobs = ngx_palloc(cf->pool, sizeof(sg_jobs_conf_t));
    sg_gate_conf_t *gate = sg_gate_use_jobs(cf);

    if (jobs == NULL) {
        return NGX_CONF_ERROR;
    }

    if (rc != NGX_CONF_OK) {
        return rc;
    }

    *jobs = (sg_jobs_conf_t){ .sync_wait = 60000,
                              .retention = 30 * SG_DAY,
                              .webhook_timeout = 30000,
                              .max_download = 5 * SG_GIB,
                              .max_file = 5 * SG_GIB,
                              .webhook_max = SG_GIB,
                              .threads = sg_threads_pool(cf) };

    if (jobs->threads == NULL) {
        return "needs an nginx that was built with --with-threads";
    }

    if (ngx_array_init(&jobs->allow, cf->pool, 1, sizeof(ngx_str_t)) != NGX_OK)
    {
        return NGX_CONF_ERROR;
    }

    ((sg_route_conf_t *) conf)->service->jobs = jobs;
    gate->store.batches = gate->store.queues = true;

    for (i = 1; rc == NGX_CONF_OK && i < cf->args->nelts; i++) {
        rc = sg_jobs_option(cf, jobs, &sg_args(cf)[i]);
    }

    if (rc != NGX_CONF_OK) {
        return rc;
    }

    return sg_jobs_spool(cf, &gate->store, jobs);
}


char *
sg_set_dataset(ngx_conf_t *cf, ngx_command_t *cmd, void *conf)
{
    ngx_str_t    *arg = &sg_args(cf)[1], value;
    sg_dataset_t *dataset, *other;
    ngx_array_t **all = &((sg_route_conf_t *) conf)->datasets;

    dataset = sg_conf_push(cf, all, sizeof(sg_dataset_t));

    if (dataset == NULL) {
        return NGX_CONF_ERROR;
    }

    if (!sg_id_valid(sg_view(*arg))) {
        return sg_arg_invalid(
            cf, arg, "the dataset's name comes first, and is " SG_ID_RULE);
    }

    for (other = (*all)->elts; other < dataset; other++) {
        if (sg_str_eq(sg_view(other->name), sg_view(*arg))) {
            return "is duplicate";
        }
    }

    *dataset = (sg_dataset_t){ .name = *arg, .min_inputs = 1 };

    for (arg++; arg < sg_args(cf) + cf->args->nelts; arg++) {
        if (sg_arg_option(arg, "min_inputs=", &value)) {
            dataset->min_inputs = ngx_atoi(value.data, value.len);

        } else if (!sg_arg_option(arg, "scrape=", &dataset->scrape)) {
            return sg_arg_invalid(cf, arg,
                                  "it must be scrape=URL or min_inputs=N");
        }
    }

    if (!sg_arg_is_url(&dataset->scrape)) {
        return "needs scrape=URL, with http:// or https://";
    }

    if (dataset->min_inputs < 1 || dataset->min_inputs > SG_MAX_BATCH) {
        return "needs a \"min_inputs=\" from 1 to 50000";
    }

    return NGX_CONF_OK;
}
