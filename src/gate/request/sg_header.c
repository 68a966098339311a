#include "gate/request/sg_header.h"


ngx_table_elt_t *
sg_header_next(sg_header_walk_t *walk, sg_str_t name)
{
    ngx_table_elt_t *h;

    for (; walk->part; walk->part = walk->part->next, walk->i = 0) {
        while (walk->i < walk->part->nelts) {
            h = (ngx_table_elt_t *) walk->part->elts + walk->i++;

            if (h->key.len == name.len && h->hash
                && sg_str_eq_nocase(sg_view(h->key), name))
            {
                return h;
            }
        }
    }

    return NULL;
}


ngx_table_elt_t *
sg_header_find(ngx_list_t *list, const char *name)
{
    sg_header_walk_t walk = sg_header_walk(list);

    return sg_header_next(&walk, sg_cstr(name));
}


bool
sg_header_is(ngx_list_t *list, const char *name, const char *value)
{
    ngx_table_elt_t *h = sg_header_find(list, name);

    return h && sg_str_eq_nocase(sg_view(h->value), sg_cstr(value));
}


bool
sg_header_is_coded(ngx_list_t *list)
{
    ngx_table_elt_t *h;
    sg_header_walk_t walk = sg_header_walk(list);

    while ((h = sg_header_next(&walk, sg_literal("content-encoding")))) {
        if (h->value.len && !sg_str_among(sg_view(h->value), "identity")) {
            return true;
        }
    }

    return false;
}


ngx_int_t
sg_header_add(ngx_list_t *list, const char *name, sg_str_t value)
{
    ngx_table_elt_t *h;

    h = ngx_list_push(list);
    if (h == NULL) {
        return NGX_ERROR;
    }

    *h = (ngx_table_elt_t){ .hash = 1,
                            .key = { ngx_strlen(name), (u_char *) name },
                            .value = { value.len, (u_char *) value.data } };

    return NGX_OK;
}


ngx_int_t
sg_header_printf(ngx_http_request_t *r, const char *name, const char *format,
                 ...)
{
    u_char    buf[128];
    va_list   args;
    ngx_str_t value = { 0, buf };

    va_start(args, format);
    value.len = ngx_vslprintf(buf, buf + sizeof(buf), format, args) - buf;
    va_end(args);

    value.data = ngx_pstrdup(r->pool, &value);
    if (value.data == NULL) {
        return NGX_ERROR;
    }

    return sg_header_add(&r->headers_out.headers, name, sg_view(value));
}


void
sg_header_remove_from(ngx_list_t *list, const char *name)
{
    ngx_table_elt_t *h;
    sg_header_walk_t walk = sg_header_walk(list);

    while ((h = sg_header_next(&walk, sg_cstr(name)))) {
        h->hash = 0;
    }
}


ngx_int_t
sg_header_set_number(ngx_http_request_t *r, const char *name, uint64_t n)
{
    u_char *text = ngx_pnalloc(r->pool, SG_NUMBER_SIZE);

    if (text == NULL) {
        return NGX_ERROR;
    }

    sg_header_remove(r, name);

    return sg_header_add(&r->headers_out.headers, name,
                         sg_str(text, sg_put_number(text, n) - text));
}
