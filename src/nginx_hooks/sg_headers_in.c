#include "nginx_hooks/sg_headers_in.h"


void
sg_variables_forget(ngx_http_request_t *r, ngx_str_t *text)
{
    ngx_uint_t                 i;
    ngx_http_core_main_conf_t *core;

    core = ngx_http_get_module_main_conf(r, ngx_http_core_module);

    for (i = 0; i < core->variables.nelts; i++) {
        if (r->variables[i].data == text->data
            && r->variables[i].len == text->len) {
            r->variables[i].valid = 0;
        }
    }
}


/*
 * A header cannot be deleted from the list, so it is renamed to Keep-Alive,
 * which the proxy module never passes on.
 */
void
sg_headers_in_hide(ngx_http_request_t *r, ngx_table_elt_t *h)
{
    static u_char     name[] = "keep-alive";
    static ngx_uint_t hash;

    if (hash == 0) {
        hash = ngx_hash_key(name, sizeof(name) - 1);
    }

    sg_variables_forget(r, &h->value);
    ngx_memset(h->value.data, '*', h->value.len);

    if (h == r->headers_in.authorization) {
        r->headers_in.authorization = NULL;
        ngx_str_null(&r->headers_in.user);
        ngx_str_null(&r->headers_in.passwd);
    }

    ngx_str_set(&h->key, name);
    ngx_str_set(&h->value, "");
    h->lowcase_key = name;
    h->hash = hash;
}


ngx_int_t
sg_headers_in_ask_identity(ngx_http_request_t *r, ngx_table_elt_t *h)
{
#if (NGX_HTTP_GZIP || NGX_HTTP_HEADERS)

    /* gzip reads this pointer, and the proxy module reads the list. */

    if (h == r->headers_in.accept_encoding) {
        r->headers_in.accept_encoding = ngx_palloc(r->pool, sizeof(*h));
        if (r->headers_in.accept_encoding == NULL) {
            return NGX_ERROR;
        }

        *r->headers_in.accept_encoding = *h;
    }

#endif

    ngx_str_set(&h->value, "identity");

    return NGX_OK;
}
