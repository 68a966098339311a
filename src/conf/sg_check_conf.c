#include "conf/sg_check_conf.h"

#include "conf/sg_directive.h"
#include "conf/sg_rule_conf.h"
#include "core/json/sg_value.h"


#define SG_CHOICES_SIZE 200 /* so that a refusal's message can list them */


static bool
sg_parse_number(sg_str_t text, double *number)
{
    return sg_value_number(&(sg_value_t){ SG_NUMBER, text, false }, number);
}


static bool
sg_arg_number(ngx_str_t *arg, const char *name, double *number)
{
    ngx_str_t value;

    return sg_arg_option(arg, name, &value)
           && sg_parse_number(sg_view(value), number);
}


static char *
sg_set_bounds(ngx_conf_t *cf, sg_route_conf_t *route, sg_rule_e kind)
{
    bool       number = kind == SG_RULE_NUMBER;
    sg_rule_t *rule;
    ngx_str_t *arg;

    rule = sg_rule_push(cf, &route->checks, kind, &sg_args(cf)[1]);
    if (rule == NULL) {
        return NGX_CONF_ERROR;
    }

    for (arg = &sg_args(cf)[2]; arg < sg_args(cf) + cf->args->nelts; arg++) {
        if (number && sg_arg_is(*arg, "required")) {
            rule->required = true;

        } else if (!number && sg_arg_is(*arg, "max=plan")) {
            rule->plan = true;

        } else if (!sg_arg_number(arg, "min=", &rule->min)
                   && !sg_arg_number(arg, "max=", &rule->max)
                   && !(number
                        && sg_arg_number(arg, "default=", &rule->fallback)))
        {
            return sg_arg_invalid(
                cf, arg,
                number ? "it must be min=N, max=N, default=N or required"
                       : "it must be min=N, max=N or max=plan");
        }
    }

    if (rule->min > rule->max) {
        return "has a \"min=\" above its \"max=\"";
    }

    /*
     * If the default were outside the bounds, a client could evade them by
     * leaving the field out.
     */

    if (!rule->required
        && (rule->fallback < rule->min || rule->fallback > rule->max))
    {
        return "has a \"default=\" outside its bounds, so the field must be \"required\"";
    }

    return NGX_CONF_OK;
}


char *
sg_set_check_number(ngx_conf_t *cf, ngx_command_t *cmd, void *conf)
{
    return sg_set_bounds(cf, conf, SG_RULE_NUMBER);
}


char *
sg_set_check_count(ngx_conf_t *cf, ngx_command_t *cmd, void *conf)
{
    return sg_set_bounds(cf, conf, SG_RULE_COUNT);
}


char *
sg_set_check_product(ngx_conf_t *cf, ngx_command_t *cmd, void *conf)
{
    sg_str_t         value;
    ngx_str_t       *args = sg_args(cf), field;
    sg_rule_t       *rule = NULL;
    ngx_uint_t       i;
    sg_route_conf_t *route = conf;

    for (i = 1; i <= 2; i++) {
        value = sg_view(args[i]);
        field = (ngx_str_t){ sg_str_cut(&value, '=').len, args[i].data };

        rule = sg_rule_push(cf, &route->checks,
                            i == 1 ? SG_RULE_FACTOR : SG_RULE_PRODUCT, &field);
        if (rule == NULL) {
            return NGX_CONF_ERROR;
        }

        if (!sg_parse_number(value, &rule->fallback)) {
            return sg_arg_invalid(cf, &args[i], "it must be FIELD=DEFAULT");
        }
    }

    if (!sg_arg_number(&args[3], "max=", &rule->max)) {
        return sg_arg_invalid(cf, &args[3], "it must be max=N");
    }

    return NGX_CONF_OK;
}


/* Takes a last argument "if_egress" away, if "needed" others come before it. */
static bool
sg_args_take_if_egress(ngx_conf_t *cf, ngx_uint_t needed)
{
    ngx_uint_t last = cf->args->nelts - 1;

    if (last <= needed || !sg_arg_is(sg_args(cf)[last], "if_egress")) {
        return false;
    }

    cf->args->nelts--;

    return true;
}


char *
sg_set_check_absent(ngx_conf_t *cf, ngx_command_t *cmd, void *conf)
{
    bool             if_egress = sg_args_take_if_egress(cf, 1);
    sg_rule_t       *rule;
    ngx_uint_t       i;
    sg_route_conf_t *route = conf;

    for (i = 1; i < cf->args->nelts; i++) {
        rule = sg_rule_push(cf, &route->checks, SG_RULE_ABSENT,
                            &sg_args(cf)[i]);
        if (rule == NULL) {
            return NGX_CONF_ERROR;
        }

        rule->if_egress = if_egress;
    }

    return NGX_CONF_OK;
}


char *
sg_set_check_text(ngx_conf_t *cf, ngx_command_t *cmd, void *conf)
{
    u_char    *p, *text = ngx_pnalloc(cf->pool, SG_CHOICES_SIZE);
    ngx_str_t *arg = &sg_args(cf)[1];
    sg_rule_t *rule = sg_rule_push(cf, &((sg_route_conf_t *) conf)->checks,
                                   SG_RULE_TEXT, arg);

    if (rule == NULL || text == NULL) {
        return NGX_CONF_ERROR;
    }

    rule->if_egress = sg_args_take_if_egress(cf, 2);

    for (p = text, arg++; arg < sg_args(cf) + cf->args->nelts; arg++) {
        if (!sg_id_valid(sg_view(*arg))) {
            return sg_arg_invalid(cf, arg, "a value is " SG_ID_RULE);
        }

        p = ngx_slprintf(p, text + SG_CHOICES_SIZE, p == text ? "%V" : ", %V",
                         arg);
    }

    rule->choices = sg_str(text, p - text);

    if (p >= text + SG_CHOICES_SIZE) {
        return "has more than 200 bytes of values";
    }

    return NGX_CONF_OK;
}


/* Adds the arguments from number 2 up to "end" to the rule's words. */
static char *
sg_check_add_words(ngx_conf_t *cf, sg_rule_t *rule, ngx_uint_t end)
{
    sg_str_t  *word;
    ngx_uint_t i;

    word = ngx_palloc(cf->pool, (rule->nwords + end) * sizeof(sg_str_t));
    if (word == NULL) {
        return NGX_CONF_ERROR;
    }

    for (i = 0; i < rule->nwords; i++) {
        word[i] = rule->word[i];
    }

    rule->word = word;

    for (i = 2; i < end; i++) {
        if (sg_args(cf)[i].len == 0 || sg_args(cf)[i].len > SG_FIELD_MAX_LEN) {
            return sg_arg_invalid(cf, &sg_args(cf)[i],
                                  "it must have from 1 to 128 bytes");
        }

        word[rule->nwords++] = sg_view(sg_args(cf)[i]);
    }

    sg_rule_sort_words(rule);

    return NGX_CONF_OK;
}


char *
sg_set_check_only(ngx_conf_t *cf, ngx_command_t *cmd, void *conf)
{
    sg_rule_t       *rule, *earlier;
    sg_route_conf_t *route = conf;

    rule = sg_rule_push(cf, &route->checks, SG_RULE_ONLY, &sg_args(cf)[1]);
    if (rule == NULL) {
        return NGX_CONF_ERROR;
    }

    /* Lines of one block that are about the same object make one list. */

    for (earlier = route->checks->elts; earlier < rule; earlier++) {
        if (earlier->kind == SG_RULE_ONLY
            && sg_field_eq(&earlier->field, &rule->field)
            && ngx_memcmp(&earlier->field.carriers, &rule->field.carriers,
                          sizeof(sg_carriers_t))
                   == 0)
        {
            route->checks->nelts--;
            return sg_check_add_words(cf, earlier, cf->args->nelts);
        }
    }

    return sg_check_add_words(cf, rule, cf->args->nelts);
}


char *
sg_set_check_without(ngx_conf_t *cf, ngx_command_t *cmd, void *conf)
{
    sg_str_t         values;
    ngx_str_t        condition;
    sg_rule_t       *rule;
    ngx_uint_t       end = cf->args->nelts;
    sg_route_conf_t *route = conf;

    if (sg_arg_option(&sg_args(cf)[end - 1], "if=", &condition)) {
        if (--end == 2) {
            return "names no text";
        }

        values = sg_view(condition);
        condition.len = sg_str_cut(&values, '=').len;

        rule = sg_rule_push(cf, &route->checks, SG_RULE_CONDITION, &condition);
        if (rule == NULL) {
            return NGX_CONF_ERROR;
        }

        rule->choices = values;
    }

    rule = sg_rule_push(cf, &route->checks, SG_RULE_WITHOUT, &sg_args(cf)[1]);
    if (rule == NULL) {
        return NGX_CONF_ERROR;
    }

    return sg_check_add_words(cf, rule, end);
}


char *
sg_set_check_url(ngx_conf_t *cf, ngx_command_t *cmd, void *conf)
{
    return sg_rule_push_args(cf, &((sg_route_conf_t *) conf)->checks,
                             SG_RULE_URL, 1, "");
}
