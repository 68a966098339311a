#include "conf/sg_rule_conf.h"

#include "conf/sg_directive.h"
#include "conf/sg_gate_conf.h"
#include "conf/sg_setter_conf.h"


static char *
sg_rules_add_all(ngx_conf_t *cf, sg_route_conf_t *route, ngx_array_t *more)
{
    sg_rule_t  *rule;
    ngx_uint_t  i;
    const char *cause;

    for (i = 0; more && i < more->nelts; i++) {
        rule = (sg_rule_t *) more->elts + i;

        if (!sg_rule_applies(rule, route)
            || sg_check_precedes_setters(rule, route)) {
            continue;
        }

        cause = sg_rules_add(&route->rules, *rule, route->carriers);
        if (cause) {
            return sg_conf_error_at(cf, route->mode_line, cause);
        }
    }

    return NGX_CONF_OK;
}


static char *
sg_rules_compile(ngx_conf_t *cf, sg_route_conf_t *route)
{
    sg_rule_t       buffer[SG_RULES_MAX];
    const char     *cause = NULL;
    sg_rules_t     *rules = &route->rules;
    sg_cost_conf_t *cost = route->cost;
    sg_conf_line_t  line = cost->line;

    *rules = (sg_rules_t){ .rule = buffer,
                           .slots = SG_NO_RULE,
                           .private_targets = route->private_targets,
                           .carriers = route->target.variable ? 1 << SG_IN_QUERY
                                                              : 0 };

    if (sg_rules_add_all(cf, route, route->checks) != NGX_CONF_OK
        || sg_rules_add_all(cf, route, route->target.rules) != NGX_CONF_OK
        || sg_rules_add_all(cf, route, route->rendered.rules) != NGX_CONF_OK
        || sg_rules_add_all(cf, route, route->deadline.rules) != NGX_CONF_OK
        || sg_rules_add_all(cf, route, route->job_owner.rules) != NGX_CONF_OK)
    {
        return NGX_CONF_ERROR;
    }

    while (route->mode == SG_MODE_ON && cause == NULL
           && rules->nper < cost->nper) {
        cause = sg_rules_measure(rules, &cost->per[rules->nper],
                                 route->carriers, &rules->per[rules->nper]);
        rules->nper++;
    }

    if (cause == NULL && route->job_start && route->job_start->slots_field) {
        line = route->job_start->line;
        cause = sg_rules_measure(rules, route->job_start->slots_field,
                                 route->carriers, &rules->slots);
    }

    if (cause == NULL && route->mode == SG_MODE_ON && route->job_start == NULL
        && route->limits.slots)
    {
        line = route->limits.slots_line;
        cause = sg_rules_measure(rules, route->limits.slots, route->carriers,
                                 &rules->slots);
    }

    rules->rule = ngx_palloc(cf->pool, rules->n * sizeof(sg_rule_t));
    if (rules->rule == NULL) {
        return NGX_CONF_ERROR;
    }

    ngx_memcpy(rules->rule, buffer, rules->n * sizeof(sg_rule_t));

    if (cause) {
        return sg_conf_error_at(cf, line, cause);
    }

    return NGX_CONF_OK;
}


/*
 * Puts the enclosing block's checks before the block's own.  Unlike most of
 * nginx's directives, checks add up.
 */
static ngx_int_t
sg_checks_inherit(ngx_conf_t *cf, ngx_array_t *outer, ngx_array_t **checks)
{
    sg_rule_t *all;
    ngx_uint_t n;

    if (outer == NULL || *checks == NULL) {
        *checks = outer ? outer : *checks;
        return NGX_OK;
    }

    n = (*checks)->nelts;

    if (ngx_array_push_n(*checks, outer->nelts) == NULL) {
        return NGX_ERROR;
    }

    all = (*checks)->elts;

    ngx_memmove(all + outer->nelts, all, n * sizeof(sg_rule_t));
    ngx_memcpy(all, outer->elts, outer->nelts * sizeof(sg_rule_t));

    return NGX_OK;
}


char *
sg_rule_conf_merge(ngx_conf_t *cf, sg_route_conf_t *prev,
                   sg_route_conf_t *route)
{
    if (route->carriers.n == 0) {
        route->carriers = prev->carriers.n
                              ? prev->carriers
                              : (sg_carriers_t){ 1, { SG_IN_JSON } };
    }

    route->target = route->target.set ? route->target : prev->target;
    route->rendered = route->rendered.set ? route->rendered : prev->rendered;
    route->deadline = route->deadline.set ? route->deadline : prev->deadline;

    if (!route->job_owner.set) {
        route->job_owner = prev->job_owner;
        route->cancels_job = prev->cancels_job;
    }

    ngx_conf_merge_uint_value(route->private_targets, prev->private_targets, 0);

    if (route->unchecked_types == NULL) {
        route->unchecked_types = prev->unchecked_types;
    }

    if (sg_checks_inherit(cf, prev->checks, &route->checks) != NGX_OK) {
        return NGX_CONF_ERROR;
    }

    if (route->mode == SG_MODE_OFF || route->service) {
        return NGX_CONF_OK;
    }

    return sg_rules_compile(cf, route);
}


char *
sg_set_fields_in(ngx_conf_t *cf, ngx_command_t *cmd, void *conf)
{
    sg_carrier_e   carrier;
    ngx_uint_t     i;
    sg_carriers_t *carriers = &((sg_route_conf_t *) conf)->carriers;

    if (carriers->n) {
        return "is duplicate";
    }

    for (i = 1; i < cf->args->nelts; i++) {
        if (!sg_carrier_parse(sg_view(sg_args(cf)[i]), &carrier)
            || sg_carriers_have(carriers, carrier))
        {
            return sg_arg_invalid(cf, &sg_args(cf)[i],
                                  "it must be json, query or form, each once");
        }

        carriers->carrier[carriers->n++] = carrier;
    }

    return NGX_CONF_OK;
}


char *
sg_set_unchecked_types(ngx_conf_t *cf, ngx_command_t *cmd, void *conf)
{
    sg_str_t         type;
    ngx_str_t       *kept;
    ngx_uint_t       i;
    sg_route_conf_t *route = conf;

    if (route->unchecked_types) {
        return "is duplicate";
    }

    route->unchecked_types = ngx_array_create(cf->pool, 1, sizeof(ngx_str_t));
    if (route->unchecked_types == NULL) {
        return NGX_CONF_ERROR;
    }

    for (i = 1; i < cf->args->nelts && !sg_args_are_off(cf); i++) {
        type = sg_view(sg_args(cf)[i]);

        if (!sg_str_has(type, '/') || sg_str_has(type, ';')
            || sg_str_has(type, '*')
            || sg_str_among(
                type,
                "application/json multipart/form-data application/x-www-form-urlencoded"))
        {
            return sg_arg_invalid(
                cf, &sg_args(cf)[i],
                "it must be a type that has no fields, such as application/javascript");
        }

        kept = ngx_array_push(route->unchecked_types);
        if (kept == NULL) {
            return NGX_CONF_ERROR;
        }

        *kept = sg_args(cf)[i];
    }

    return NGX_CONF_OK;
}


sg_rule_t *
sg_rule_push(ngx_conf_t *cf, ngx_array_t **rules, sg_rule_e kind,
             ngx_str_t *field)
{
    sg_rule_t *rule;

    if (*rules && (*rules)->nelts == SG_RULES_OF_BLOCK) {
        (void) sg_arg_invalid(
            cf, field, "the checks of one block may name 64 fields at most");
        return NULL;
    }

    rule = sg_conf_push(cf, rules, sizeof(sg_rule_t));
    if (rule == NULL) {
        return NULL;
    }

    *rule = sg_rule(kind);

    if (sg_arg_field(cf, field, &rule->field) != NGX_CONF_OK) {
        return NULL;
    }

    if (sg_field_is_body(&rule->field) && kind != SG_RULE_COUNT
        && kind != SG_RULE_ONLY)
    {
        (void) sg_arg_invalid(
            cf, field,
            "only a count or a list of members can be about the whole body");
        return NULL;
    }

    return rule;
}


char *
sg_rule_push_args(ngx_conf_t *cf, ngx_array_t **rules, sg_rule_e kind,
                  ngx_uint_t i, const char *prefix)
{
    ngx_str_t field;

    for (; i < cf->args->nelts; i++) {
        if (!sg_arg_option(&sg_args(cf)[i], prefix, &field)) {
            return sg_arg_invalid(cf, &sg_args(cf)[i],
                                  kind == SG_RULE_RENDERED
                                      ? "it must be if=FIELD"
                                      : "it must be field=FIELD");
        }

        if (sg_rule_push(cf, rules, kind, &field) == NULL) {
            return NGX_CONF_ERROR;
        }
    }

    return NGX_CONF_OK;
}


/* Parses a directive that takes "off", one variable, or a list of fields. */
static char *
sg_set_variable_or_fields(ngx_conf_t *cf, sg_setting_t *setting, sg_rule_e kind)
{
    ngx_str_t  name;
    sg_rule_t *rule;

    if (setting->set) {
        return "is duplicate";
    }

    setting->set = true;

    if (sg_args_are_off(cf)) {
        return NGX_CONF_OK;
    }

    /*
     * $arg_NAME is treated as the field query:NAME.  nginx's variable is not
     * unescaped, and has only the first value if the parameter is repeated, so
     * a client could hide another from the gate.
     */

    if (cf->args->nelts == 2 && sg_arg_option(&sg_args(cf)[1], "$arg_", &name)
        && sg_id_valid(sg_view(name)))
    {
        rule = sg_rule_push(cf, &setting->rules, kind, &name);
        if (rule == NULL) {
            return NGX_CONF_ERROR;
        }

        rule->field.carriers = (sg_carriers_t){ 1, { SG_IN_QUERY } };

        return NGX_CONF_OK;
    }

    if (cf->args->nelts == 2 && sg_str_has(sg_view(sg_args(cf)[1]), '$')) {
        return sg_arg_variable(cf, &sg_args(cf)[1], &setting->variable);
    }

    return sg_rule_push_args(cf, &setting->rules, kind, 1, "");
}


char *
sg_set_target(ngx_conf_t *cf, ngx_command_t *cmd, void *conf)
{
    bool          decoded = false, scripted = false;
    char         *rc;
    ngx_str_t    *last, prefix = ngx_null_string;
    sg_rule_t    *rule;
    ngx_uint_t    i, nargs = cf->args->nelts;
    sg_setting_t *target = &((sg_route_conf_t *) conf)->target;

    for (; cf->args->nelts > 2; cf->args->nelts--) {
        last = &sg_args(cf)[cf->args->nelts - 1];

        if (sg_arg_is(*last, "decoded=on")) {
            decoded = true;

        } else if (sg_arg_is(*last, "scripted=on")) {
            scripted = true;

        } else if (!sg_arg_option(last, "inline=", &prefix) || prefix.len == 0)
        {
            break;
        }
    }

    rc = sg_set_variable_or_fields(cf, target, SG_RULE_TARGET);

    if (rc != NGX_CONF_OK || cf->args->nelts == nargs) {
        return rc;
    }

    if (target->rules == NULL) {
        return "needs fields for its options";
    }

    for (rule = target->rules->elts, i = 0; i < target->rules->nelts; i++) {
        rule[i].decoded = decoded;
        rule[i].scripted = scripted;
        rule[i].inline_prefix = sg_view(prefix);
    }

    return NGX_CONF_OK;
}


char *
sg_set_job_owner(ngx_conf_t *cf, ngx_command_t *cmd, void *conf)
{
    sg_route_conf_t *route = conf;

    sg_gate_use_jobs(cf);

    if (cf->args->nelts == 3) {
        if (!sg_arg_is(sg_args(cf)[2], "cancel")) {
            return sg_arg_invalid(cf, &sg_args(cf)[2], "it must be cancel");
        }

        route->cancels_job = true;
        cf->args->nelts--;
    }

    return sg_set_variable_or_fields(cf, &route->job_owner, SG_RULE_JOB);
}


char *
sg_set_rendered(ngx_conf_t *cf, ngx_command_t *cmd, void *conf)
{
    off_t         size;
    sg_setting_t *rendered = &((sg_route_conf_t *) conf)->rendered;

    if (rendered->set) {
        return "is duplicate";
    }

    rendered->set = true;

    if (sg_args_are_off(cf)) {
        return NGX_CONF_OK;
    }

    if (sg_arg_size(cf, &sg_args(cf)[1], &size) != NGX_CONF_OK) {
        return NGX_CONF_ERROR;
    }

    rendered->amount = size;

    return sg_rule_push_args(cf, &rendered->rules, SG_RULE_RENDERED, 2, "if=");
}


char *
sg_set_deadline(ngx_conf_t *cf, ngx_command_t *cmd, void *conf)
{
    sg_setting_t *deadline = &((sg_route_conf_t *) conf)->deadline;

    if (deadline->set) {
        return "is duplicate";
    }

    deadline->set = true;

    if (!sg_args_are_off(cf)
        && !sg_arg_time(&sg_args(cf)[1], &deadline->amount)) {
        return sg_arg_invalid(cf, &sg_args(cf)[1],
                              "it must be a time, such as 180s, or \"off\"");
    }

    return sg_rule_push_args(cf, &deadline->rules, SG_RULE_DEADLINE, 2,
                             "field=");
}
