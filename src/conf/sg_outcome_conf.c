#include "conf/sg_outcome_conf.h"

#include "core/accounts/sg_accounts.h"


#define sg_outcome_has(outcome, i) ((outcome)->fields.field[i].text.len != 0)

#define sg_outcome_has_status(outcome)                                         \
    ((outcome)->status_is_backends || (outcome)->status_header.len             \
     || sg_outcome_has(outcome, SG_FIELD_STATUS))


static char *
sg_outcome_field(ngx_conf_t *cf, sg_outcome_conf_t *outcome,
                 sg_outcome_field_e i, ngx_str_t *value)
{
    sg_field_t *field = &outcome->fields.field[i];

    if (!sg_field_parse(sg_view(*value), field) || field->carriers.n
        || sg_field_is_body(field))
    {
        return sg_arg_invalid(cf, value,
                              "a field of the answer is a path such as "
                              "data.status or results[].status");
    }

    outcome->reads_body = true;

    return NGX_CONF_OK;
}


/* Parses "header:NAME" or a FIELD. */
static char *
sg_outcome_source(ngx_conf_t *cf, sg_outcome_conf_t *outcome,
                  sg_outcome_field_e i, ngx_str_t *value, sg_str_t *header)
{
    ngx_str_t name;

    if (!sg_arg_option(value, "header:", &name)) {
        return sg_outcome_field(cf, outcome, i, value);
    }

    if (!sg_id_valid(sg_view(name)) || sg_str_has(sg_view(name), ':')) {
        return sg_arg_invalid(cf, value, "it must name a header");
    }

    *header = sg_view(name);

    return NGX_CONF_OK;
}


static char *
sg_outcome_status(ngx_conf_t *cf, sg_outcome_conf_t *outcome, ngx_str_t *value)
{
    bool is_backends = sg_arg_is(*value, "backend");

    if (!sg_outcome_has_status(outcome)) {
        outcome->status_is_backends = is_backends;

        return is_backends ? NGX_CONF_OK
                           : sg_outcome_source(cf, outcome, SG_FIELD_STATUS,
                                               value, &outcome->status_header);
    }

    if (is_backends || sg_str_has(sg_view(*value), ':')
        || !sg_outcome_has(outcome, SG_FIELD_STATUS)
        || sg_outcome_has(outcome, SG_FIELD_SECOND_STATUS))
    {
        return "takes one \"status=\", or two that are both fields";
    }

    return sg_outcome_field(cf, outcome, SG_FIELD_SECOND_STATUS, value);
}


static char *
sg_outcome_option(ngx_conf_t *cf, sg_outcome_conf_t *outcome, ngx_str_t *arg)
{
    ngx_str_t value;

    if (sg_arg_option(arg, "status=", &value)) {
        return sg_outcome_status(cf, outcome, &value);
    }

    if (sg_arg_option(arg, "ok=", &value)) {
        if (sg_outcome_has(outcome, SG_FIELD_OK)) {
            return "has more than one \"ok=\"";
        }

        return sg_outcome_field(cf, outcome, SG_FIELD_OK, &value);
    }

    if (!sg_arg_option(arg, "retry_after=", &value)) {
        return sg_arg_invalid(
            cf, arg,
            "it must be status=SOURCE, ok=FIELD or retry_after=SOURCE");
    }

    if (outcome->retry_after_header.len
        || sg_outcome_has(outcome, SG_FIELD_RETRY_AFTER))
    {
        return "has more than one \"retry_after=\"";
    }

    if (sg_arg_is(value, "backend")) {
        outcome->retry_after_header = sg_literal("Retry-After");
        return NGX_CONF_OK;
    }

    return sg_outcome_source(cf, outcome, SG_FIELD_RETRY_AFTER, &value,
                             &outcome->retry_after_header);
}


char *
sg_set_outcome(ngx_conf_t *cf, ngx_command_t *cmd, void *conf)
{
    char               *rc;
    ngx_uint_t          i;
    sg_outcome_conf_t  *outcome;
    sg_outcome_conf_t **slot = (void *) ((char *) conf + cmd->offset);

    if (*slot) {
        return "is duplicate";
    }

    outcome = *slot = ngx_pcalloc(cf->pool, sizeof(sg_outcome_conf_t));
    if (outcome == NULL) {
        return NGX_CONF_ERROR;
    }

    if (sg_args_are_off(cf)) {
        return NGX_CONF_OK;
    }

    for (i = 1; i < cf->args->nelts; i++) {
        rc = sg_outcome_option(cf, outcome, &sg_args(cf)[i]);

        if (rc != NGX_CONF_OK) {
            return rc;
        }
    }

    /* A backend that has an "ok" in its answer speaks for itself. */

    if (!sg_outcome_has_status(outcome)) {
        outcome->status_is_backends = !sg_outcome_has(outcome, SG_FIELD_OK);
    }

    return (char *) sg_outcome_fields_check(&outcome->fields);
}
