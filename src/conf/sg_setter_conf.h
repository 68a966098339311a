/*
 * "scrapegate_set_field".  One such directive is called a setter.
 */

#ifndef SG_SETTER_CONF_H
#define SG_SETTER_CONF_H

#include "conf/sg_conf.h"


/* Text as it was written, and the variable that follows it, if any. */
typedef struct {
    ngx_str_t                 text;
    ngx_http_complex_value_t *variable;
} sg_value_part_t;

typedef enum {
    SG_SET_STRING, /* the value as a whole becomes a JSON string */
    SG_SET_JSON,   /* it is JSON, with its variables inside strings */
    SG_SET_NUMBER, /* it must turn out to be a JSON number */
    SG_SET_COPY    /* it is that of the field "source" */
} sg_set_kind_e;

typedef struct {
    sg_rule_t      rule;
    sg_set_kind_e  kind;
    ngx_array_t    parts; /* of sg_value_part_t */
    sg_field_t     source;
    sg_conf_line_t line;
} sg_setter_t;


/* Whether a setter or a check is in force.  Only a scrape has a ticket. */
#define sg_rule_applies(rule, route)                                           \
    (!(rule)->if_egress || sg_route_gives_tickets(route))


/* Finds the active setters.  Needs the route's "egress_via" merged. */
char *sg_setter_conf_merge(ngx_conf_t *cf, sg_route_conf_t *prev,
                           sg_route_conf_t *route);

/*
 * Whether the check is made before the fields are set, and not after.  That
 * holds for those that could forbid the field of a setter with "if_egress", so
 * that they refuse a client's own proxy and not the gate's.
 */
bool sg_check_precedes_setters(const sg_rule_t *check, sg_route_conf_t *route);

/* Needs the route's "carriers" and "checks" merged. */
char *sg_setter_conf_compile(ngx_conf_t *cf, sg_route_conf_t *route);

char *sg_set_setter(ngx_conf_t *cf, ngx_command_t *cmd, void *conf);

#endif
