#include "api/admin/sg_admin_console.h"

#include "api/sg_reply.h"
#include "gate/request/sg_header.h"


#define SG_CONSOLE_DIRECTORY "scrapegate/console/"
#define SG_NO_SUCH_FILE      "The console has no such file."


static bool
sg_console_word_valid(sg_str_t word)
{
    size_t i;

    for (i = 0; i < word.len; i++) {
        if (!sg_str_has(sg_literal("abcdefghijklmnopqrstuvwxyz0123456789-_"),
                        word.data[i]))
        {
            return false;
        }
    }

    return word.len;
}


/* The type of [FOLDER/]NAME.EXTENSION, or NULL for any other name. */
static const ngx_str_t *
sg_console_type(sg_str_t name)
{
    static const struct {
        const char *extension;
        ngx_str_t   type;
    } types[] = {
        { "js", ngx_string("text/javascript") },
        { "css", ngx_string("text/css") },
        { "svg", ngx_string("image/svg+xml") },
    };

    size_t i;

    if ((sg_str_has(name, '/')
         && !sg_console_word_valid(sg_str_cut(&name, '/')))
        || !sg_console_word_valid(sg_str_cut(&name, '.')))
    {
        return NULL;
    }

    for (i = 0; i < sg_countof(types); i++) {
        if (sg_str_eq(name, sg_cstr(types[i].extension))) {
            return &types[i].type;
        }
    }

    return NULL;
}


/* Opens the file api->name, as the location's settings for files say. */
static ngx_int_t
sg_console_open(sg_api_t *api, ngx_str_t *path, ngx_open_file_info_t *of)
{
    ngx_http_request_t       *r = api->r;
    ngx_http_core_loc_conf_t *core;

    core = ngx_http_get_module_loc_conf(r, ngx_http_core_module);

    *of = (ngx_open_file_info_t){ .directio = NGX_OPEN_FILE_DIRECTIO_OFF,
                                  .valid = core->open_file_cache_valid,
                                  .min_uses = core->open_file_cache_min_uses,
                                  .errors = core->open_file_cache_errors,
                                  .events = core->open_file_cache_events };

    path->len = ngx_cycle->prefix.len + ngx_strlen(SG_CONSOLE_DIRECTORY)
                + api->name.len;
    path->data = ngx_pnalloc(r->pool, path->len + 1);

    if (path->data == NULL) {
        return NGX_ERROR;
    }

    ngx_sprintf(path->data, "%V" SG_CONSOLE_DIRECTORY "%V%Z",
                &ngx_cycle->prefix, &api->name);

    if (ngx_http_set_disable_symlinks(r, core, path, of) != NGX_OK) {
        return NGX_ERROR;
    }

    if (ngx_open_cached_file(core->open_file_cache, path, of, r->pool)
        == NGX_OK) {
        return of->is_file ? NGX_OK
                           : sg_api_fail(api, SG_NOT_FOUND, SG_NO_SUCH_FILE);
    }

    if (of->err == NGX_ENOENT || of->err == NGX_ENOTDIR
        || of->err == NGX_ENAMETOOLONG)
    {
        return sg_api_fail(api, SG_NOT_FOUND, SG_NO_SUCH_FILE);
    }

    ngx_log_error(NGX_LOG_ERR, r->connection->log, of->err,
                  "scrapegate: cannot open \"%V\"", path);

    return NGX_ERROR;
}


/* Returns what the request is to be finalized with. */
static ngx_int_t
sg_console_send(ngx_http_request_t *r, const ngx_str_t *path,
                const ngx_open_file_info_t *of)
{
    ngx_int_t   rc;
    ngx_file_t *file = ngx_palloc(r->pool, sizeof(ngx_file_t));
    ngx_chain_t out = { ngx_calloc_buf(r->pool), NULL };

    r->headers_out.status = NGX_HTTP_OK;
    r->headers_out.content_length_n = of->size;
    r->headers_out.last_modified_time = of->mtime;

    if (file == NULL || out.buf == NULL || ngx_http_set_etag(r) != NGX_OK
        || sg_header_printf(r, "Cache-Control", "no-cache") != NGX_OK
        || sg_header_printf(r, "X-Content-Type-Options", "nosniff") != NGX_OK)
    {
        return NGX_HTTP_INTERNAL_SERVER_ERROR;
    }

    rc = ngx_http_send_header(r);

    if (rc == NGX_ERROR || rc > NGX_OK || r->header_only) {
        return rc;
    }

    *file = (ngx_file_t){ .fd = of->fd,
                          .name = *path,
                          .log = r->connection->log };

    *out.buf = (ngx_buf_t){ .file = file,
                            .file_last = of->size,
                            .in_file = of->size != 0,
                            .last_buf = 1,
                            .last_in_chain = 1 };

    return ngx_http_output_filter(r, &out);
}


ngx_int_t
sg_admin_console_file(sg_api_t *api)
{
    ngx_int_t            rc;
    ngx_str_t            path;
    const ngx_str_t     *type = sg_console_type(api->name);
    ngx_open_file_info_t of;

    if (type == NULL) {
        return sg_api_fail(api, SG_NOT_FOUND, SG_NO_SUCH_FILE);
    }

    rc = sg_console_open(api, &path, &of);
    if (rc != NGX_OK) {
        return rc;
    }

    api->r->headers_out.content_type = *type;
    api->r->headers_out.content_type_len = type->len;

    ngx_http_finalize_request(api->r, sg_console_send(api->r, &path, &of));

    return NGX_AGAIN;
}
