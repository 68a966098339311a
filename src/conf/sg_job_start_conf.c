#include "conf/sg_job_start_conf.h"

#include "conf/sg_directive.h"
#include "conf/sg_gate_conf.h"
#include "jobs/sg_job_status.h"


static char *
sg_start_slots(ngx_conf_t *cf, sg_job_start_conf_t *start, ngx_str_t *value)
{
    start->slots = ngx_atoi(value->data, value->len);

    if (start->slots != NGX_ERROR) {
        if (start->slots > SG_MAX_JOB_SLOTS) {
            return sg_arg_invalid(cf, value, "a job has 1000 slots at most");
        }

        return NGX_CONF_OK;
    }

    start->slots = 1;
    start->slots_field = ngx_palloc(cf->pool, sizeof(sg_field_t));

    if (start->slots_field == NULL) {
        return NGX_CONF_ERROR;
    }

    return sg_arg_field(cf, value, start->slots_field);
}


/* Splits the FIELD:VALUE,... of an option. */
static char *
sg_start_values(ngx_conf_t *cf, ngx_str_t *arg, ngx_str_t *text,
                ngx_str_t *field, ngx_str_t *values)
{
    sg_str_t rest = sg_view(*text);

    *field = (ngx_str_t){ sg_str_cut(&rest, ':').len, text->data };
    *values = (ngx_str_t){ rest.len, (u_char *) rest.data };

    if (field->len == 0 || values->len == 0) {
        return sg_arg_invalid(cf, arg, "its value must be FIELD:VALUE,...");
    }

    return NGX_CONF_OK;
}


static char *
sg_start_option(ngx_conf_t *cf, sg_job_start_conf_t *start, ngx_str_t *arg)
{
    ngx_str_t value, field, values;

    if (sg_arg_option(arg, "slots=", &value)) {
        return sg_start_slots(cf, start, &value);
    }

    if (sg_arg_option(arg, "authorization=", &value)) {
        return sg_arg_variable(cf, &value, &start->authorization);
    }

    if (sg_arg_option(arg, "done=", &value)) {
        return sg_start_values(cf, arg, &value, &start->done, &start->values);
    }

    if (sg_arg_option(arg, "unstarted=", &value)) {
        start->unstarted = value.data;
        return sg_start_values(cf, arg, &value, &field, &values);
    }

    if (sg_arg_option(arg, "failed=", &value)) {
        start->failed = value.data;
        return sg_start_values(cf, arg, &value, &field, &values);
    }

    if (sg_arg_option(arg, "store=", &value)
        && sg_str_among(sg_view(value), "server shared"))
    {
        start->shared = sg_str_among(sg_view(value), "shared");
        return NGX_CONF_OK;
    }

    if (sg_arg_option(arg, "status=", &start->status)) {
        if ((sg_arg_option(&start->status, "/", &value)
             || sg_arg_is_url(&start->status))
            && ngx_strstr(start->status.data, "{id}"))
        {
            return NGX_CONF_OK;
        }

        return sg_arg_invalid(
            cf, arg, "it must be a path or an http(s) URL, with {id} in it");
    }

    if (sg_arg_option(arg, "id=", &start->id)
        || sg_arg_option(arg, "cost=", &start->cost))
    {
        return NGX_CONF_OK;
    }

    if ((sg_arg_option(arg, "timeout=", &value)
         && sg_arg_time(&value, &start->timeout))
        || (sg_arg_option(arg, "grace=", &value)
            && sg_arg_time(&value, &start->grace)))
    {
        return NGX_CONF_OK;
    }

    return sg_arg_invalid(
        cf, arg,
        "it must be id=, status=, done=, slots=, cost=, failed=, unstarted=, "
        "timeout=TIME, grace=TIME, store=server|shared or authorization=");
}


char *
sg_set_job_start(ngx_conf_t *cf, ngx_command_t *cmd, void *conf)
{
    ngx_uint_t           i;
    sg_job_start_conf_t *start;
    sg_route_conf_t     *route = conf;

    if (route->job_start) {
        return "is duplicate";
    }

    start = route->job_start = ngx_palloc(cf->pool,
                                          sizeof(sg_job_start_conf_t));
    if (start == NULL) {
        return NGX_CONF_ERROR;
    }

    *start = (sg_job_start_conf_t){ .slots = NGX_CONF_UNSET,
                                    .timeout = SG_DAY,
                                    .grace = SG_JOB_GRACE,
                                    .line = sg_conf_line(cf) };
    (void) sg_gate_use_jobs(cf);

    for (i = 1; i < cf->args->nelts; i++) {
        if (sg_start_option(cf, start, &sg_args(cf)[i]) != NGX_CONF_OK) {
            return NGX_CONF_ERROR;
        }
    }

    if (start->id.len == 0 || start->status.len == 0 || start->done.len == 0
        || start->slots == NGX_CONF_UNSET)
    {
        return "needs id=, status=, done= and slots=";
    }

    return NGX_CONF_OK;
}
