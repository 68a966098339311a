#include "api/sg_api_query.h"

#include "api/sg_reply.h"
#include "core/base/sg_query.h"


#define SG_DEFAULT_PAGE 100


static bool
sg_api_read_limit(sg_api_t *api, sg_str_t text)
{
    ngx_int_t limit = ngx_atoi((u_char *) text.data, text.len);

    if (limit < 1 || limit > SG_API_MAX_PAGE) {
        return sg_reader_fail(&api->loader.reader, "limit",
                              "must be a whole number from 1 to %d",
                              SG_API_MAX_PAGE);
    }

    api->limit = limit;

    return true;
}


ngx_int_t
sg_api_read_paging(sg_api_t *api)
{
    u_char   *buf;
    ngx_str_t text;

    api->limit = SG_DEFAULT_PAGE;

    if (ngx_http_arg(api->r, (u_char *) "limit", 5, &text) == NGX_OK
        && !sg_api_read_limit(api, sg_view(text)))
    {
        return sg_api_invalid(api);
    }

    if (ngx_http_arg(api->r, (u_char *) "cursor", 6, &text) != NGX_OK
        || text.len == 0)
    {
        return NGX_OK;
    }

    buf = ngx_pnalloc(api->r->pool, text.len);
    if (buf == NULL) {
        return NGX_ERROR;
    }

    api->cursor = sg_query_unescape(sg_view(text), buf);

    if (!sg_id_valid(api->cursor)
        && !sg_api_cursor_number(api, &(uint64_t){ 0 })) {
        return sg_api_invalid(api);
    }

    return NGX_OK;
}


bool
sg_api_cursor_number(sg_api_t *api, uint64_t *position)
{
    sg_str_t rest = api->cursor;

    *position = 0;

    return rest.len == 0
           || (sg_str_take_number(&rest, UINT32_MAX, position) && rest.len == 0)
           || sg_api_bad_cursor(api);
}


/* A "+" is not taken for a space, because ids may have one. */
static bool
sg_api_query_take(sg_api_t *api, sg_str_t pair, u_char *buf)
{
    size_t       i;
    sg_reader_t *reader = &api->loader.reader;
    sg_str_t     value, name = sg_query_unescape(sg_str_cut(&pair, '='), buf);
    const char  *field = (const char *) buf;

    for (i = 0; i < name.len; i++) {
        buf[i] = buf[i] > ' ' && buf[i] <= '~' ? buf[i] : '?';
    }

    buf[name.len] = '\0';
    value = sg_query_unescape(pair, buf + name.len + 1);

    if (json_object_get(api->options, field)) {
        return sg_reader_fail(reader, field, "is given twice");
    }

    if (value.len == 0 && !sg_str_among(sg_cstr(field), "cursor search")) {
        return sg_reader_fail(reader, field, "needs a value");
    }

    return json_object_set_new(
               api->options, field,
               json_stringn((const char *) value.data, value.len))
               == 0
           || sg_reader_fail(reader, field, "must be UTF-8");
}


bool
sg_api_query_read(sg_api_t *api, const char *names, size_t limit)
{
    sg_str_t pair, query = sg_view(api->r->args);
    u_char  *buf = ngx_pnalloc(api->r->pool, query.len + 1);

    api->options = json_object();

    if (buf == NULL) {
        return sg_reader_fail(&api->loader.reader, NULL, "no memory");
    }

    while (query.len) {
        pair = sg_str_cut(&query, '&');

        if (pair.len && !sg_api_query_take(api, pair, buf)) {
            return false;
        }
    }

    api->cursor = sg_api_option(api, "cursor");
    api->limit = limit;
    pair = sg_api_option(api, "limit");

    return sg_reader_object(&api->loader.reader, api->options, names)
           && (pair.len == 0 || sg_api_read_limit(api, pair));
}


bool
sg_api_query_flag(sg_api_t *api, const char *name, bool *flag)
{
    ngx_str_t text = ngx_string("false");

    (void) ngx_http_arg(api->r, (u_char *) name, ngx_strlen(name), &text);

    *flag = sg_str_among(sg_view(text), "true");

    return sg_str_among(sg_view(text), "true false")
           || sg_reader_fail(&api->loader.reader, name,
                             "must be true or false");
}
