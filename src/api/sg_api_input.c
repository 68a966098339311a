#include "api/sg_api_input.h"

#include "api/sg_api_run.h"
#include "api/sg_reply.h"
#include "gate/request/sg_request.h"


/* An empty body is read as "{}". */
static ngx_int_t
sg_api_read_body(sg_api_t *api)
{
    off_t        size, len = 0;
    u_char       text[SG_API_MAX_BODY];
    ngx_chain_t *cl;

    for (cl = api->r->request_body ? api->r->request_body->bufs : NULL; cl;
         cl = cl->next, len += size)
    {
        size = ngx_buf_size(cl->buf);

        if (len + size > SG_API_MAX_BODY) {
            return sg_api_fail(api, SG_REQUEST_TOO_LARGE, NULL);
        }

        if (ngx_buf_in_memory(cl->buf)) {
            ngx_memcpy(text + len, cl->buf->pos, size);

        } else if (size
                   && ngx_read_file(cl->buf->file, text + len, size,
                                    cl->buf->file_pos)
                          != size)
        {
            return NGX_ERROR;
        }
    }

    if (len) {
        api->body = sg_json_parse(sg_str(text, len), &api->error);

    } else {
        api->body = json_object();
    }

    if (api->body == NULL) {
        return sg_api_fail(api, SG_INVALID_BODY, "%s", api->error.text);
    }

    if (!json_is_object(api->body)) {
        return sg_api_fail(api, SG_INVALID_BODY,
                           "The body must be a JSON object.");
    }

    return NGX_OK;
}


ngx_int_t
sg_api_read_input(sg_api_t *api)
{

    if (api->id.len && !sg_id_valid(api->id)) {
        (void) sg_reader_fail(&api->loader.reader, "id",
                              "an id is " SG_ID_RULE);
        return sg_api_invalid(api);
    }

    if (sg_api_is_upload(api)) {
        return NGX_OK;
    }

    return sg_api_read_body(api);
}


static void
sg_api_uploaded(ngx_http_request_t *r)
{
    sg_api_run(sg_api_find(r), NGX_OK);
}


ngx_int_t
sg_api_upload(sg_api_t *api)
{
    ngx_int_t           rc;
    ngx_http_request_t *r = api->r;

    /*
     * An earlier location that redirected the request here may have passed its
     * body on without keeping it.
     */

    if (r->request_body_no_buffering) {
        return sg_api_fail(api, SG_INVALID_BODY,
                           "Send the inputs to this route itself.");
    }

    /* A thread reads the body, and a file saves it a copy. */
    r->request_body_in_file_only = 1;

    /* Reading adds a reference to the request, which has one for its steps. */

    rc = ngx_http_read_client_request_body(r, sg_api_uploaded);
    ngx_http_finalize_request(r,
                              rc >= NGX_HTTP_SPECIAL_RESPONSE ? rc : NGX_DONE);

    return NGX_AGAIN;
}


bool
sg_api_is_upload(const sg_api_t *api)
{
    const sg_api_step_pt *step = api->route->step;

    while (*step && *step != sg_api_upload) {
        step++;
    }

    return *step != NULL;
}


ngx_int_t
sg_api_require_caller(sg_api_t *api)
{
    sg_request_t *req = sg_request_find(api->r);

    if (req == NULL || req->admitted == 0 || !sg_request_has_workspace(req)) {
        return sg_api_fail(api, SG_WORKSPACE_REQUIRED, NULL);
    }

    api->workspace = req->key->workspace;

    return NGX_OK;
}


ngx_int_t
sg_api_require_no_fields(sg_api_t *api)
{
    if (!sg_reader_object(&api->loader.reader, api->body, "")) {
        return sg_api_invalid(api);
    }

    return NGX_OK;
}
