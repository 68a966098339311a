#include "conf/sg_setter_conf.h"

#include "conf/sg_directive.h"
#include "core/inspect/sg_edit.h"
#include "core/json/sg_json_text.h"


/* "a" and "json:a" count as one field, and "query:a" as another. */
static bool
sg_setters_have(ngx_array_t *setters, const sg_field_t *field)
{
    ngx_uint_t   i;
    sg_field_t  *other;
    sg_setter_t *setter = setters->elts;

    for (i = 0; i < setters->nelts; i++) {
        other = &setter[i].rule.field;

        if (sg_field_eq(other, field)
            && sg_carriers_have(&other->carriers, SG_IN_QUERY)
                   == sg_carriers_have(&field->carriers, SG_IN_QUERY))
        {
            return true;
        }
    }

    return false;
}


/* Setters add up as checks do.  A block's own come before the outer ones. */
static ngx_int_t
sg_setters_inherit(ngx_array_t *outer, ngx_array_t **setters)
{
    sg_setter_t *inherited;

    if (outer == NULL || *setters == NULL) {
        *setters = outer ? outer : *setters;
        return NGX_OK;
    }

    inherited = ngx_array_push_n(*setters, outer->nelts);
    if (inherited == NULL) {
        return NGX_ERROR;
    }

    ngx_memcpy(inherited, outer->elts, outer->nelts * sizeof(sg_setter_t));

    return NGX_OK;
}


char *
sg_setter_conf_merge(ngx_conf_t *cf, sg_route_conf_t *prev,
                     sg_route_conf_t *route)
{
    ngx_uint_t   i;
    sg_setter_t *setter, *active;

    if (sg_setters_inherit(prev->setters, &route->setters) != NGX_OK) {
        return NGX_CONF_ERROR;
    }

    if (route->setters == NULL || route->mode == SG_MODE_OFF || route->service)
    {
        return NGX_CONF_OK;
    }

    if (ngx_array_init(&route->active_setters, cf->pool, route->setters->nelts,
                       sizeof(sg_setter_t))
        != NGX_OK)
    {
        return NGX_CONF_ERROR;
    }

    /* Of those that apply, the innermost one of each field is active. */

    for (setter = route->setters->elts, i = 0; i < route->setters->nelts; i++) {
        if (!sg_rule_applies(&setter[i].rule, route)
            || sg_setters_have(&route->active_setters, &setter[i].rule.field))
        {
            continue;
        }

        active = ngx_array_push(&route->active_setters);
        if (active == NULL) {
            return NGX_CONF_ERROR;
        }

        *active = setter[i];
    }

    return NGX_CONF_OK;
}


bool
sg_check_precedes_setters(const sg_rule_t *check, sg_route_conf_t *route)
{
    ngx_uint_t   i;
    sg_setter_t *setter = route->active_setters.elts;

    if (check->kind != SG_RULE_ABSENT && check->kind != SG_RULE_ONLY) {
        return false;
    }

    for (i = 0; i < route->active_setters.nelts; i++) {
        if (setter[i].rule.if_egress
            && (sg_field_is_body(&check->field)
                || sg_field_eq(&check->field, &setter[i].rule.field)))
        {
            return true;
        }
    }

    return false;
}


/* Returns NULL, or else an error message. */
static const char *
sg_setter_compile(sg_route_conf_t *route, sg_setter_t *setter)
{
    sg_rule_t     source = sg_rule(SG_RULE_SOURCE);
    sg_rules_t   *rules = &route->setter_rules;
    sg_carriers_t carriers = setter->rule.field.carriers.n
                                 ? setter->rule.field.carriers
                                 : route->carriers;

    if (!sg_carriers_have(&carriers, SG_IN_JSON)
        && !sg_carriers_have(&carriers, SG_IN_QUERY))
    {
        return "\"scrapegate_set_field\" can set a field in JSON or in the query, but not in a form";
    }

    /* The body need not be JSON if the backend also takes a form. */

    if (sg_carriers_have(&carriers, SG_IN_JSON)
        && sg_carriers_have(&route->carriers, SG_IN_FORM))
    {
        rules->carriers |= 1U << SG_IN_FORM;
    }

    if (setter->kind == SG_SET_COPY) {
        source.field = setter->source;
        (void) sg_rules_add(rules, source, carriers);
    }

    return sg_rules_add(rules, setter->rule, carriers);
}


char *
sg_setter_conf_compile(ngx_conf_t *cf, sg_route_conf_t *route)
{
    ngx_uint_t   i, n = route->active_setters.nelts;
    ngx_uint_t   nchecks = route->checks ? route->checks->nelts : 0;
    sg_rule_t   *check;
    const char  *cause;
    sg_rules_t  *rules = &route->setter_rules;
    sg_setter_t *setter = route->active_setters.elts;

    if (n == 0) {
        return NGX_CONF_OK;
    }

    if (n > SG_MAX_SET_FIELDS) {
        return sg_conf_error_at(cf, setter->line,
                                "a location may set 16 fields at most");
    }

    rules->slots = SG_NO_RULE;
    rules->rule = ngx_palloc(cf->pool, (2 * n + nchecks) * sizeof(sg_rule_t));
    if (rules->rule == NULL) {
        return NGX_CONF_ERROR;
    }

    for (i = 0; i < n; i++) {
        cause = sg_setter_compile(route, &setter[i]);
        if (cause) {
            return sg_conf_error_at(cf, setter[i].line, cause);
        }
    }

    for (i = 0; i < nchecks; i++) {
        check = (sg_rule_t *) route->checks->elts + i;

        if (!sg_rule_applies(check, route)
            || !sg_check_precedes_setters(check, route)) {
            continue;
        }

        cause = sg_rules_add(rules, *check, route->carriers);
        if (cause) {
            return sg_conf_error_at(cf, route->mode_line, cause);
        }
    }

    return NGX_CONF_OK;
}


/* Returns the length of the variable at the start of the text, "$" included. */
static size_t
sg_variable_length(sg_str_t text)
{
    size_t   n = 1;
    sg_str_t rest = text;

    if (sg_str_skip(&rest, sg_literal("${"))) {
        (void) sg_str_cut(&rest, '}');
        return text.len - rest.len;
    }

    /* nginx takes one digit for a capture. */

    if (text.len > 1 && text.data[1] >= '1' && text.data[1] <= '9') {
        return 2;
    }

    while (n < text.len && (isalnum(text.data[n]) || text.data[n] == '_')) {
        n++;
    }

    return n;
}


/*
 * Splits the value at its variables, so that each can be escaped by itself.
 * Writes the value to "sample" with an "x" for each variable.  No JSON has an
 * "x" outside a string or inside an escape, so the sample is valid JSON only if
 * the variables stand where text may.
 */
static char *
sg_setter_split(ngx_conf_t *cf, sg_setter_t *setter, ngx_str_t value,
                ngx_str_t *sample)
{
    u_char          *p, *dollar, *end = value.data + value.len;
    ngx_str_t        name;
    sg_value_part_t *part;

    p = sample->data = ngx_pnalloc(cf->temp_pool, value.len);

    if (p == NULL
        || ngx_array_init(&setter->parts, cf->pool, 1, sizeof(*part)) != NGX_OK)
    {
        return NGX_CONF_ERROR;
    }

    while (value.data < end) {
        part = ngx_array_push(&setter->parts);
        if (part == NULL) {
            return NGX_CONF_ERROR;
        }

        dollar = ngx_strlchr(value.data, end, '$');
        *part = (sg_value_part_t){ { (dollar ? dollar : end) - value.data,
                                     value.data },
                                   NULL };
        p = ngx_cpymem(p, part->text.data, part->text.len);

        if (dollar == NULL) {
            break;
        }

        name = (ngx_str_t){ sg_variable_length(sg_str(dollar, end - dollar)),
                            dollar };
        value.data = dollar + name.len;
        *p++ = 'x';

        if (sg_arg_variable(cf, &name, &part->variable) != NGX_CONF_OK) {
            return NGX_CONF_ERROR;
        }
    }

    sample->len = p - sample->data;

    return NGX_CONF_OK;
}


static char *
sg_setter_value(ngx_conf_t *cf, sg_setter_t *setter, ngx_str_t *value)
{
    ngx_str_t sample;
    sg_str_t  start = sg_str_trim(sg_view(*value));

    if (sg_setter_split(cf, setter, *value, &sample) != NGX_CONF_OK) {
        return NGX_CONF_ERROR;
    }

    if (setter->kind == SG_SET_NUMBER) {
        if (!sg_str_has(start, '$') && !sg_json_is_number(sg_view(*value))) {
            return sg_arg_invalid(cf, value, "it must be a number");
        }

    } else if (sg_json_is_valid(sg_view(sample))) {
        setter->kind = SG_SET_JSON;

    } else if (start.len && sg_str_has(sg_literal("{[\""), start.data[0])) {
        return sg_arg_invalid(
            cf, value,
            "it begins like JSON but is not valid; a variable must stand inside a string");
    }

    return NGX_CONF_OK;
}


static bool
sg_field_is_top_level(const sg_field_t *field)
{
    return field->n == 1 && field->lists == 0
           && !sg_carriers_have(&field->carriers, SG_IN_FORM);
}


static char *
sg_setter_copy(ngx_conf_t *cf, sg_setter_t *setter, ngx_str_t *source)
{
    sg_field_t *field = &setter->rule.field;

    if (sg_arg_field(cf, source, &setter->source) != NGX_CONF_OK) {
        return NGX_CONF_ERROR;
    }

    if (!sg_field_is_top_level(&setter->source) || setter->source.carriers.n
        || field->carriers.n || !setter->rule.if_absent
        || setter->rule.if_egress || setter->kind == SG_SET_NUMBER)
    {
        return "takes \"from=\" only with top-level members of JSON, and with \"if_absent\" as its one option";
    }

    setter->kind = SG_SET_COPY;
    setter->rule.in_list = sg_field_list_at(field, field->n);
    field->lists &= ~(1U << field->n);
    field->carriers = (sg_carriers_t){ 1, { SG_IN_JSON } };

    return NGX_CONF_OK;
}


char *
sg_set_setter(ngx_conf_t *cf, ngx_command_t *cmd, void *conf)
{
    char        *rc;
    ngx_str_t    source, *args = sg_args(cf);
    ngx_uint_t   i;
    sg_setter_t *kept,
        setter = { .rule = sg_rule(SG_RULE_SET), .line = sg_conf_line(cf) };
    sg_route_conf_t *route = conf;

    if (sg_arg_field(cf, &args[1], &setter.rule.field) != NGX_CONF_OK) {
        return NGX_CONF_ERROR;
    }

    for (i = 3; i < cf->args->nelts; i++) {
        if (sg_arg_is(args[i], "if_absent")) {
            setter.rule.if_absent = true;

        } else if (sg_arg_is(args[i], "number")) {
            setter.kind = SG_SET_NUMBER;

        } else if (sg_arg_is(args[i], "if_egress")) {
            setter.rule.if_egress = true;

        } else {
            return sg_arg_invalid(cf, &args[i],
                                  "it must be if_egress, if_absent or number");
        }
    }

    if (sg_arg_option(&args[2], "from=", &source)) {
        rc = sg_setter_copy(cf, &setter, &source);

    } else {
        rc = sg_setter_value(cf, &setter, &args[2]);
    }

    if (rc != NGX_CONF_OK) {
        return rc;
    }

    if (!sg_field_is_top_level(&setter.rule.field)) {
        return sg_arg_invalid(
            cf, &args[1],
            "it must be a top-level member of JSON, or a parameter of the query");
    }

    if (route->setters && sg_setters_have(route->setters, &setter.rule.field)) {
        return "is duplicate";
    }

    kept = sg_conf_push(cf, &route->setters, sizeof(sg_setter_t));
    if (kept == NULL) {
        return NGX_CONF_ERROR;
    }

    *kept = setter;

    return NGX_CONF_OK;
}
