#include "gate/request/sg_setters.h"

#include "conf/sg_setter_conf.h"
#include "core/base/sg_query.h"
#include "core/inspect/sg_edit.h"
#include "core/json/sg_json_text.h"
#include "nginx_hooks/sg_headers_in.h"
#include "nginx_hooks/sg_request_body.h"


#define SG_METHODS_WITH_BODY (NGX_HTTP_POST | NGX_HTTP_PUT | NGX_HTTP_PATCH)


struct sg_body_copy_s {
    sg_new_body_t body;
    size_t        next; /* the part of the plan that is being written */
    sg_edit_t     plan;
};


/* Appends to *out, in new memory.  "escape" makes the text safe in JSON. */
static ngx_int_t
sg_value_append(ngx_pool_t *pool, ngx_str_t *out, sg_str_t text, bool escape)
{
    size_t  len = text.len;
    u_char *p, *buf, *data = (u_char *) text.data;

    if (escape) {
        len += ngx_escape_json(NULL, data, text.len);
    }

    buf = ngx_pnalloc(pool, out->len + len);
    if (buf == NULL) {
        return NGX_ERROR;
    }

    p = sg_put(buf, sg_view(*out));

    if (escape) {
        (void) ngx_escape_json(p, data, text.len);

    } else {
        (void) sg_put(p, text);
    }

    *out = (ngx_str_t){ out->len + len, buf };

    return NGX_OK;
}


/*
 * Gives the value as it is to stand in the carrier, but not yet
 * percent-encoded.
 */
static ngx_int_t
sg_setter_evaluate(ngx_http_request_t *r, sg_setter_t *setter,
                   sg_carrier_e carrier, ngx_str_t *value)
{
    bool       quoted = setter->kind == SG_SET_STRING && carrier == SG_IN_JSON;
    sg_str_t   quote = sg_cstr(quoted ? "\"" : "");
    ngx_str_t  text;
    ngx_uint_t i;
    sg_value_part_t *part = setter->parts.elts;

    ngx_str_null(value);

    if (sg_value_append(r->pool, value, quote, false) != NGX_OK) {
        return NGX_ERROR;
    }

    for (i = 0; i < setter->parts.nelts; i++) {
        if (sg_value_append(r->pool, value, sg_view(part[i].text), quoted)
            != NGX_OK) {
            return NGX_ERROR;
        }

        if (part[i].variable
            && (ngx_http_complex_value(r, part[i].variable, &text) != NGX_OK
                || sg_value_append(r->pool, value, sg_view(text),
                                   quoted || setter->kind == SG_SET_JSON)
                       != NGX_OK))
        {
            return NGX_ERROR;
        }
    }

    return sg_value_append(r->pool, value, quote, false);
}


static bool
sg_setter_check(sg_inspection_t *in, const sg_rule_t *rule, sg_setter_t *setter,
                sg_carrier_e carrier, sg_str_t value)
{
    if (setter->kind == SG_SET_NUMBER && !sg_json_is_number(value)) {
        return sg_invalid(in, rule,
                          " cannot be set, because its value is not a number.");
    }

    if (setter->kind != SG_SET_COPY && carrier == SG_IN_JSON
        && !sg_json_is_valid(value))
    {
        return sg_invalid(in, rule,
                          " cannot be set, because its value is not UTF-8.");
    }

    return true;
}


/*
 * Replaces *text, whose query begins at "start", with a copy in which the pair
 * comes first.  Some backends would not see it after a thousand others.
 */
static ngx_int_t
sg_query_prepend(ngx_http_request_t *r, ngx_str_t *text, size_t start,
                 const sg_rule_t *rule, sg_str_t pair)
{
    u_char  *p, *buf;
    sg_str_t rest = sg_str(text->data + start, text->len - start);

    buf = ngx_pnalloc(r->pool, text->len + pair.len + 1);
    if (buf == NULL) {
        return NGX_ERROR;
    }

    p = sg_put(sg_put(buf, sg_str(text->data, start)), pair);

    if (pair.len) {
        *p++ = '&';
    }

    if (rule->if_absent) {
        p = sg_put(p, rest);

    } else {
        rest = sg_query_without(rest, rule->field.name[0], p);
        p += rest.len;
    }

    if (rest.len == 0 && p > buf) {
        p--; /* the "&" or the "?" has nothing after it */
    }

    sg_variables_forget(r, text);
    *text = (ngx_str_t){ p - buf, buf };

    return NGX_OK;
}


/*
 * Puts the pair into the query in place of the client's.  With an empty pair,
 * it only removes the client's.
 */
static ngx_int_t
sg_query_set(ngx_http_request_t *r, const sg_rule_t *rule, sg_str_t pair)
{
    sg_str_t   rest;
    ngx_str_t *uri = &r->unparsed_uri;

    /*
     * nginx keeps the query twice, and which one the backend gets depends on
     * proxy_pass and on rewrites.
     */

    if (!sg_str_has(sg_view(*uri), '?')) {
        sg_variables_forget(r, uri);

        if (sg_value_append(r->pool, uri, sg_literal("?"), false) != NGX_OK) {
            return NGX_ERROR;
        }
    }

    rest = sg_view(*uri);

    if (sg_query_prepend(r, uri, sg_str_cut(&rest, '?').len + 1, rule, pair)
        != NGX_OK)
    {
        return NGX_ERROR;
    }

    return sg_query_prepend(r, &r->args, 0, rule, pair);
}


static ngx_int_t
sg_setter_in_query(ngx_http_request_t *r, const sg_rule_t *rule,
                   ngx_str_t value)
{
    u_char  *p, *pair;
    sg_str_t name = rule->field.name[0];

    pair = ngx_pnalloc(r->pool, 3 * (name.len + value.len) + 1);
    if (pair == NULL) {
        return NGX_ERROR;
    }

    p = (u_char *) ngx_escape_uri(pair, (u_char *) name.data, name.len,
                                  NGX_ESCAPE_URI_COMPONENT);
    *p++ = '=';
    p = (u_char *) ngx_escape_uri(p, value.data, value.len,
                                  NGX_ESCAPE_URI_COMPONENT);

    return sg_query_set(r, rule, sg_str(pair, p - pair));
}


/*
 * Whether a request without JSON may pass with the field unset.  A GET has no
 * fields there at all.  If the backend takes others than JSON too, the field
 * must be optional, or be meant for JSON alone.
 */
static bool
sg_setter_may_lack_json(sg_request_t *req, sg_setter_t *setter)
{
    if (!(req->r->method & SG_METHODS_WITH_BODY)
        && req->r->headers_in.content_length_n <= 0)
    {
        return true;
    }

    return req->route->carriers.n > 1
           && (setter->rule.if_absent || setter->rule.field.carriers.n);
}


/*
 * Sets the field of rule i in the query, or else gives its JSON in *json, which
 * stays without data if the body needs no change.
 */
static ngx_int_t
sg_setter_apply(sg_request_t *req, sg_inspection_t *in, size_t i,
                sg_setter_t *setter, sg_str_t *json)
{
    ngx_str_t           value;
    sg_carrier_e        carrier = sg_edit_carrier(in, i);
    const sg_rule_t    *rule = &in->rules->rule[i];
    ngx_http_request_t *r = req->r;

    if (carrier == SG_NOWHERE) {
        return NGX_OK;
    }

    if (carrier == SG_IN_JSON && in->object_end == 0) {
        if (sg_setter_may_lack_json(req, setter)) {
            return NGX_OK;
        }

        (void) sg_invalid(in, rule, "The body must be a JSON object.");
        return NGX_DECLINED;
    }

    if (sg_setter_evaluate(r, setter, carrier, &value) != NGX_OK) {
        return NGX_ERROR;
    }

    if (!sg_setter_check(in, rule, setter, carrier, sg_view(value))) {
        return NGX_DECLINED;
    }

    sg_request_debug(req, "field \"%V\" is set in the %s", &rule->field.text,
                     carrier == SG_IN_JSON ? "body" : "query");

    if (carrier == SG_IN_QUERY) {
        req->query_set_by = req->route;
        return sg_setter_in_query(r, rule, value);
    }

    *json = sg_view(value);

    if (in->findings[i].own[SG_IN_QUERY].n) {
        return sg_query_set(r, rule, sg_literal(""));
    }

    return NGX_OK;
}


ngx_int_t
sg_setters_apply(sg_request_t *req, sg_inspection_t *in, size_t size,
                 sg_body_copy_t **copy)
{
    bool         changes_body = false;
    size_t       i;
    sg_str_t     json[2 * SG_MAX_SET_FIELDS] = { 0 };
    ngx_int_t    rc;
    sg_setter_t *setter = req->route->active_setters.elts;

    for (i = 0; i < in->rules->n; i++) {
        if (in->rules->rule[i].kind != SG_RULE_SET) {
            continue;
        }

        rc = sg_setter_apply(req, in, i, setter++, &json[i]);
        if (rc != NGX_OK) {
            return rc;
        }

        changes_body |= json[i].data != NULL;
    }

    if (!changes_body) {
        return NGX_OK;
    }

    *copy = ngx_palloc(req->r->pool, sizeof(sg_body_copy_t));
    if (*copy == NULL) {
        return NGX_ERROR;
    }

    (*copy)->next = 0;
    sg_edit_plan(&(*copy)->plan, in, json, size);

    return sg_new_body_open(req->r, &(*copy)->body, (*copy)->plan.length);
}


ngx_int_t
sg_setters_copy(sg_request_t *req, sg_body_copy_t *copy, u_char *buf,
                size_t size)
{
    const u_char   *data;
    sg_edit_part_t *part;

    if (copy->next == copy->plan.n) {
        if (req->sent_body == NULL) {
            req->sent_body = req->r->request_body->bufs;
        }

        return sg_new_body_commit(req->r, &copy->body);
    }

    part = &copy->plan.part[copy->next];

    if (part->text.len) {
        data = part->text.data;
        size = part->text.len;

    } else {
        size = ngx_min(size, part->span.end - part->span.start);
        data = sg_request_body_at(req->r, (off_t) part->span.start, &size, buf);
        part->span.start += size;
    }

    if (data == NULL || sg_new_body_write(&copy->body, data, size) != NGX_OK) {
        return NGX_ERROR;
    }

    if (part->span.start == part->span.end) {
        copy->next++;
    }

    return NGX_AGAIN;
}
