#include "gate/request/sg_header.h"


#define sg_header_has_name(h, name)                                            \
    ((h)->key.len == (name).len && (h)->hash                                   \
     && sg_str_eq_nocase(sg_view((h)->key), name))


ngx_table_elt_t *
sg_header_next(sg_header_walk_t *walk, sg_str_t name)
{
    ngx_table_elt_t *h, *first, *end;

    for (; walk->part; walk->part = walk->part->next, walk->i = 0) {
        first = walk->part->elts;
        end = first + walk->part->nelts;

        for (h = first + walk->i; h < end; h++) {
            if (sg_header_has_name(h, name)) {
                walk->i = h + 1 - first;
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


static ngx_int_t
sg_header_push(ngx_list_t *list, sg_str_t name, sg_str_t value)
{
    ngx_table_elt_t *h;

    h = ngx_list_push(list);
    if (h == NULL) {
        return NGX_ERROR;
    }

    *h = (ngx_table_elt_t){ .hash = 1,
                            .key = { name.len, (u_char *) name.data },
                            .value = { value.len, (u_char *) value.data } };

    return NGX_OK;
}


ngx_int_t
sg_header_add(ngx_list_t *list, const char *name, sg_str_t value)
{
    return sg_header_push(list, sg_cstr(name), value);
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


static void
sg_header_remove_numbers(ngx_list_t *list, const sg_number_header_t *headers,
                         size_t n)
{
    ngx_list_part_t          *part;
    ngx_table_elt_t          *h, *end;
    const sg_number_header_t *own;

    for (part = &list->part; part; part = part->next) {
        for (h = part->elts, end = h + part->nelts; h < end; h++) {
            for (own = headers; own < headers + n; own++) {
                if (sg_header_has_name(h, own->name)) {
                    h->hash = 0;
                }
            }
        }
    }
}


ngx_int_t
sg_header_set_numbers(ngx_http_request_t *r, const sg_number_header_t *headers,
                      size_t n)
{
    size_t   i;
    u_char  *p;
    sg_str_t value;

    p = ngx_pnalloc(r->pool, n * SG_NUMBER_SIZE);
    if (p == NULL) {
        return NGX_ERROR;
    }

    sg_header_remove_numbers(&r->headers_out.headers, headers, n);

    for (i = 0; i < n; i++, p += value.len) {
        value = sg_str(p, sg_put_number(p, headers[i].value) - p);

        if (sg_header_push(&r->headers_out.headers, headers[i].name, value)
            != NGX_OK) {
            return NGX_ERROR;
        }
    }

    return NGX_OK;
}


ngx_int_t
sg_header_set_number(ngx_http_request_t *r, const char *name, uint64_t n)
{
    return sg_header_set_numbers(r, &(sg_number_header_t){ sg_cstr(name), n },
                                 1);
}
