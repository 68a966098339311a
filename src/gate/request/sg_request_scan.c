#include "gate/request/sg_request_scan.h"

#include "core/inspect/sg_media.h"
#include "gate/request/sg_header.h"
#include "gate/request/sg_request_digest.h"
#include "nginx_hooks/sg_request_body.h"
#include "store/targets/sg_overrides.h"


static sg_violation_t sg_no_target = {
    .code = SG_TARGET_DENIED,
    .message = "The API key or its workspace has a list of domains, and this "
               "request names no site that can be checked against it.",
};

static u_char sg_scan_buffer[SG_SCAN_PIECE];


/*
 * The route's own rules check the body even if all their fields are in the
 * query.  Setters do not.
 */
static bool
sg_rules_read_body(sg_route_conf_t *route, const sg_rules_t *rules)
{
    return rules == &route->rules
               ? rules->n != 0
               : (rules->carriers & ~(1U << SG_IN_QUERY)) != 0;
}


bool
sg_route_reads_body(sg_route_conf_t *route)
{
    return sg_rules_read_body(route, &route->rules)
           || sg_rules_read_body(route, &route->setter_rules);
}


static bool
sg_type_is_unchecked(sg_route_conf_t *route, ngx_table_elt_t *type)
{
    ngx_uint_t   i;
    ngx_array_t *types = route->unchecked_types;

    for (i = 0; type && types && i < types->nelts; i++) {
        if (sg_media_is_only(sg_view(type->value),
                             sg_view(((ngx_str_t *) types->elts)[i])))
        {
            return true;
        }
    }

    return false;
}


static bool
sg_request_scan_begin_body(sg_request_scan_t *scan)
{
    const char         *obstacle = NULL;
    ngx_table_elt_t    *type, *h;
    ngx_http_request_t *r = scan->req->r;
    sg_header_walk_t    walk = sg_header_walk(&r->headers_in.headers);

    type = sg_header_next(&walk, sg_literal("content-type"));

    while ((h = sg_header_next(&walk, sg_literal("content-type")))) {
        if (!sg_str_eq(sg_view(h->value), sg_view(type->value))) {
            obstacle = "it has two Content-Types";
        }
    }

    if (obstacle == NULL && sg_type_is_unchecked(scan->req->route, type)) {
        return true;
    }

    if (sg_header_is_coded(&r->headers_in.headers)) {
        obstacle = "it is compressed; send it without Content-Encoding";
    }

    if (r->request_body_no_buffering) {
        obstacle = "it has already been passed on";
    }

    scan->size = sg_request_body_size(r);
    scan->offset = 0;

    if (obstacle == NULL && scan->size == 0) {
        return true;
    }

    return sg_body_begin(scan->body,
                         type ? sg_view(type->value) : sg_literal(""),
                         r->method & (NGX_HTTP_GET | NGX_HTTP_HEAD), obstacle);
}


/* Begins to read the request with the route's rules, or with its setters'. */
static ngx_int_t
sg_request_scan_begin_with(sg_request_scan_t *scan, const sg_rules_t *rules)
{
    ngx_str_t        url = ngx_null_string;
    sg_request_t    *req = scan->req;
    sg_route_conf_t *route = req->route;

    sg_inspection_init(&scan->body->in, rules,
                       req->key ? req->key->workspace->limits.max_batch_size
                                : SG_MAX_BATCH,
                       req->params);

    scan->body->in.target_rules = sg_overrides_rules();

    if (req->key) {
        scan->body->in.key_domains = req->key->domains;
        scan->body->in.workspace_domains = req->key->workspace->domains;
    }

    if (rules == &route->rules && route->target.variable
        && ngx_http_complex_value(req->r, route->target.variable, &url)
               != NGX_OK)
    {
        return NGX_ERROR;
    }

    if ((url.len && !sg_inspection_target(&scan->body->in, sg_view(url)))
        || !sg_body_query(scan->body, sg_view(req->r->args))
        || (sg_rules_read_body(route, rules) && sg_request_has_body(req->r)
            && !sg_request_scan_begin_body(scan)))
    {
        return NGX_OK;
    }

    return NGX_AGAIN;
}


ngx_int_t
sg_request_scan_begin(sg_request_scan_t *scan)
{
    sg_route_conf_t *route = scan->req->route;

    scan->digesting = sg_request_digest_is_due(scan->req);

    if (scan->digesting) {
        return NGX_AGAIN;
    }

    if (scan->req->params == NULL) {
        return NGX_OK;
    }

    return sg_request_scan_begin_with(
        scan, route->setter_rules.n ? &route->setter_rules : &route->rules);
}


/*
 * Sets the fields, and then begins to read the result with the route's rules.
 */
static ngx_int_t
sg_request_scan_set_fields(sg_request_scan_t *scan)
{
    ngx_int_t     rc;
    sg_request_t *req = scan->req;

    if (scan->copy) {
        rc = sg_setters_copy(req, scan->copy, sg_scan_buffer, SG_SCAN_PIECE);

    } else {
        rc = sg_setters_apply(req, &scan->body->in, scan->size, &scan->copy);

        if (rc == NGX_OK && scan->copy) {
            return NGX_AGAIN;
        }
    }

    if (rc == NGX_OK) {
        return sg_request_scan_begin_with(scan, &req->route->rules);
    }

    return rc == NGX_DECLINED ? NGX_OK : rc;
}


ngx_int_t
sg_request_scan_piece(sg_request_scan_t *scan)
{
    size_t     size = SG_SCAN_PIECE;
    u_char    *data;
    ngx_int_t  rc;
    sg_body_t *body = scan->body;

    if (scan->digesting) {
        rc = sg_request_digest_feed(scan->req, sg_scan_buffer, SG_SCAN_PIECE);

        return rc == NGX_OK ? sg_request_scan_begin(scan) : rc;
    }

    if (body->reading == SG_READ_NO_MORE) {
        if (body->in.rules == &scan->req->route->setter_rules) {
            return sg_request_scan_set_fields(scan);
        }

        (void) sg_inspection_finish(&body->in);
        return NGX_OK;
    }

    if (scan->offset == scan->size || body->given_up) {
        scan->offset = 0;
        return sg_body_next(body) ? NGX_AGAIN : NGX_OK;
    }

    data = sg_request_body_at(scan->req->r, scan->offset, &size,
                              sg_scan_buffer);
    if (data == NULL) {
        return NGX_ERROR;
    }

    scan->offset += (off_t) size;

    return sg_body_feed(body, sg_str(data, size)) ? NGX_AGAIN : NGX_OK;
}


/* Copies the list, whose memory is the scan's, to the request's pool. */
static ngx_int_t
sg_keep_targets(sg_request_t *req, const sg_target_list_t *list,
                sg_targets_t *kept)
{
    size_t       i, size = 0;
    u_char      *p;
    sg_target_t *target;

    if (list->n == 0) {
        return NGX_OK;
    }

    for (i = 0; i < list->n; i++) {
        size += sizeof(sg_target_t) + list->target[i].domain.len;
    }

    target = ngx_palloc(req->r->pool, size);
    if (target == NULL) {
        return NGX_ERROR;
    }

    p = (u_char *) &target[list->n];

    for (i = 0; i < list->n; i++) {
        target[i] = list->target[i];
        target[i].domain.data = p;
        p = sg_put(p, list->target[i].domain);

        sg_request_debug(
            req, "target %V, urls:%uz concurrency:%L rate:%uL/%uL",
            &target[i].domain, target[i].urls, target[i].limit.concurrency,
            target[i].limit.rate.count, target[i].limit.rate.length);
    }

    kept->target = target;
    kept->n = list->n;

    return NGX_OK;
}


void
sg_request_lacks_target(sg_request_t *req)
{
    if (req->route->mode == SG_MODE_ON && req->key
        && (req->key->domains || req->key->workspace->domains))
    {
        req->violation = &sg_no_target;
    }
}


ngx_int_t
sg_request_scan_conclude(sg_request_scan_t *scan, ngx_int_t rc)
{
    sg_request_t    *req = scan->req;
    sg_inspection_t *in;

    if (rc != NGX_OK || req->params == NULL) {
        return rc;
    }

    in = &scan->body->in;

    if (in->violation.code == SG_PASSED) {
        if (!in->has_target) {
            sg_request_lacks_target(req);
        }

        req->params->limited.urls = in->urls;
        req->params->limited.has_single = in->has_single;

        if (sg_keep_targets(req, &in->limited, &req->params->limited) != NGX_OK)
        {
            return NGX_ERROR;
        }

        return sg_keep_targets(req, &in->unlimited, &req->params->unlimited);
    }

    sg_hosts_free(&req->params->hosts);

    req->violation = ngx_palloc(req->r->pool, sizeof(sg_violation_t));
    if (req->violation == NULL) {
        return NGX_ERROR;
    }

    *req->violation = in->violation;

    return NGX_OK;
}
