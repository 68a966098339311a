#include "egress/sg_egress_conf.h"

#include "conf/sg_directive.h"


#define SG_DEFAULT_PORTS   "80,443"
#define SG_DEFAULT_LIMIT   ((off_t) 20 * 1024 * 1024)
#define SG_DEFAULT_TIMEOUT ((ngx_msec_t) 5 * 60 * 1000)


void *
sg_egress_conf_create(ngx_conf_t *cf)
{
    return ngx_pcalloc(cf->pool, sizeof(sg_egress_conf_t));
}


/* Returns NULL, or else what is wrong with the list. */
static const char *
sg_egress_open_ports(sg_egress_conf_t *conf, sg_str_t list)
{
    uint64_t port;

    if (sg_str_eq(list, sg_literal("any"))) {
        ngx_memset(conf->ports, 0xff, sizeof(conf->ports));
        return NULL;
    }

    while (sg_str_take_number(&list, UINT16_MAX, &port) && port) {
        conf->ports[port / 8] |= 1 << port % 8;

        if (list.len == 0) {
            return NULL;
        }

        if (!sg_str_skip(&list, sg_literal(","))) {
            break;
        }
    }

    return "it must be a list of ports, such as 80,443,8080, or any";
}


/* Returns NULL, or else what is wrong with the argument. */
static const char *
sg_egress_conf_option(sg_egress_conf_t *conf, ngx_str_t *arg, bool *has_ports)
{
    uint64_t  ms;
    ngx_str_t value;

    if (sg_arg_option(arg, "allow=", &value)) {
        return sg_cidr_parse(sg_view(value),
                             &conf->allow.cidr[conf->allow.n++]);
    }

    if (sg_arg_option(arg, "from=", &value)) {
        return sg_cidr_parse(sg_view(value), &conf->from.cidr[conf->from.n++]);
    }

    if (sg_arg_option(arg, "ports=", &value)) {
        *has_ports = true;
        return sg_egress_open_ports(conf, sg_view(value));
    }

    if (sg_arg_option(arg, "limit=", &value)) {
        conf->limit = ngx_parse_offset(&value);
        return conf->limit > 0 ? NULL : "it must be a size, such as 20m";
    }

    if (!sg_arg_option(arg, "timeout=", &value)) {
        return "the options are allow=, from=, ports=, limit= and timeout=";
    }

    if (!sg_arg_time(&value, &ms) || ms > NGX_MAX_INT32_VALUE) {
        return "it must be a time, such as 5m, of 24 days at most";
    }

    conf->timeout = ms;

    return NULL;
}


char *
sg_egress_conf_parse(ngx_conf_t *cf, sg_egress_conf_t *conf)
{
    bool        has_ports = false;
    ngx_uint_t  i;
    const char *fault;

    conf->enabled = true;
    conf->limit = SG_DEFAULT_LIMIT;
    conf->timeout = SG_DEFAULT_TIMEOUT;
    conf->allow.cidr = ngx_palloc(cf->pool,
                                  cf->args->nelts * sizeof(sg_cidr_t));
    conf->from.cidr = ngx_palloc(cf->pool, cf->args->nelts * sizeof(sg_cidr_t));

    if (conf->allow.cidr == NULL || conf->from.cidr == NULL) {
        return NGX_CONF_ERROR;
    }

    for (i = 1; i < cf->args->nelts; i++) {
        fault = sg_egress_conf_option(conf, &sg_args(cf)[i], &has_ports);

        if (fault) {
            return sg_arg_invalid(cf, &sg_args(cf)[i], fault);
        }
    }

    if (!has_ports) {
        (void) sg_egress_open_ports(conf, sg_literal(SG_DEFAULT_PORTS));
    }

    return NGX_CONF_OK;
}
