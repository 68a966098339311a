#include "api/sg_api.h"

#include "api/sg_reply.h"
#include "api/sg_thread_task.h"
#include "core/base/sg_query.h"
#include "gate/request/sg_request.h"
#include "nginx_hooks/sg_event.h"
#include "store/sg_counters.h"


#define SG_PAGE     100
#define SG_MAX_PAGE 1000


static void
sg_api_cleanup(void *data)
{
    sg_api_t *api = data;

    sg_store_call_end(&api->store_call);
    sg_arena_free(&api->arena);
    json_decref(api->body);
    json_decref(api->answer);
    json_decref(api->task);
    json_decref(api->options);
    json_decref(api->more);
    sg_thread_task_drop(api);

    sg_event_cancel(&api->timer);
}


/* Leases come and go with every page that a backend crawls. */
static void
sg_api_audit(sg_api_t *api)
{
    bool     unsure = api->code == SG_GATE_UNAVAILABLE;
    sg_str_t fields = sg_literal("");

    if (api->route->change == NULL || (api->code != SG_PASSED && !unsure)) {
        return;
    }

    sg_count(changes, !unsure);

    if (api->route->holder == SG_RUNNER
        && api->r->connection->log->log_level < NGX_LOG_INFO)
    {
        return;
    }

    (void) json_object_del(api->body, "secret");

    if (!unsure && json_object_size(api->body)) {
        (void) sg_load_text(&api->ld, api->body, &fields);
    }

    sg_api_log(api, NGX_LOG_NOTICE, "scrapegate: %s %s%s: %V%s%V %V",
               api->holder == SG_ADMIN ? "admin" : "runner",
               unsure ? "may have " : "", api->route->change, &api->id,
               api->id.len && api->name.len ? " " : "", &api->name, &fields);
}


static void
sg_api_run(sg_api_t *api)
{
    ngx_int_t rc = NGX_OK;

    while (rc == NGX_OK) {
        if (api->asked && api->store_call.result == NULL) {
            rc = sg_api_fail(
                api, SG_GATE_UNAVAILABLE,
                api->route->change
                    ? "Redis does not answer. The change may have been made all the same."
                    : "Redis does not answer.");
            break;
        }

        api->asked = false;
        rc = (*api->step++)(api);
    }

    if (rc == NGX_DONE) {
        sg_api_audit(api);
    }

    if (rc != NGX_AGAIN) {
        ngx_http_finalize_request(api->r, api->r->header_sent ? NGX_ERROR
                                          : rc == NGX_DONE
                                              ? sg_api_send(api)
                                              : NGX_HTTP_INTERNAL_SERVER_ERROR);
    }
}


static void
sg_api_wake(sg_waiter_t *waiter)
{
    sg_api_t         *api = (sg_api_t *) waiter;
    ngx_connection_t *c = api->r->connection;

    ngx_http_set_log_request(c->log, api->r);

    sg_api_run(api);
    ngx_http_run_posted_requests(c);
}


static void
sg_api_alarm(ngx_event_t *ev)
{
    sg_api_wake(&sg_container(ev, sg_api_t, timer)->store_call.waiter);
}


ngx_int_t
sg_api_sleep(sg_api_t *api, ngx_msec_t time)
{
    api->r->read_event_handler = ngx_http_test_reading;
    sg_event_init(&api->timer, sg_api_alarm, api->r->connection->log);
    ngx_add_timer(&api->timer, time);

    return NGX_AGAIN;
}


ngx_int_t
sg_api_caller(sg_api_t *api)
{
    sg_request_t *req = sg_request_find(api->r);

    if (req == NULL || req->admitted == 0 || !sg_request_has_workspace(req)) {
        return sg_api_fail(api, SG_WORKSPACE_REQUIRED, NULL);
    }

    api->workspace = req->key->workspace;

    return NGX_OK;
}


sg_api_t *
sg_api_create(ngx_http_request_t *r)
{
    sg_api_t           *api;
    ngx_pool_cleanup_t *cleanup;

    cleanup = ngx_pool_cleanup_add(r->pool, sizeof(sg_api_t));
    if (cleanup == NULL) {
        return NULL;
    }

    api = cleanup->data;
    *api = (sg_api_t){ .store_call.waiter.wake = sg_api_wake,
                       .r = r,
                       .conf = &sg_gate_conf(r)->store };
    api->id = api->name = api->cursor = sg_literal("");
    api->ld = (sg_loader_t){ { .error = &api->error },
                             &api->arena,
                             api->conf->accounts };

    cleanup->handler = sg_api_cleanup;

    return api;
}


/* No body is the same as "{}". */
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

    api->body = len ? sg_json_parse(sg_str(text, len), &api->error)
                    : json_object();

    if (api->body == NULL) {
        return sg_api_fail(api, SG_INVALID_BODY, "%s", api->error.text);
    }

    return json_is_object(api->body)
               ? NGX_OK
               : sg_api_fail(api, SG_INVALID_BODY,
                             "The body must be a JSON object.");
}


static ngx_int_t
sg_api_begin(sg_api_t *api)
{
    api->step = api->route->step;

    if (api->id.len && !sg_id_valid(api->id)) {
        (void) sg_reader_fail(&api->ld.reader, "id", "an id is " SG_ID_RULE);
        return sg_api_invalid(api);
    }

    return sg_api_is_upload(api) ? NGX_OK : sg_api_read_body(api);
}


/* The module's context is the gate's, so the call is found by its cleanup. */
sg_api_t *
sg_api_find(ngx_http_request_t *r)
{
    ngx_pool_cleanup_t *cleanup = r->pool->cleanup;

    while (cleanup->handler != sg_api_cleanup) {
        cleanup = cleanup->next;
    }

    return cleanup->data;
}


void
sg_api_start(ngx_http_request_t *r)
{
    static const sg_api_step_pt begin = sg_api_begin;

    sg_api_t *api = sg_api_find(r);

    api->step = &begin;
    sg_api_run(api);
}


ngx_int_t
sg_api_paged(sg_api_t *api)
{
    u_char   *buf;
    ngx_int_t limit = SG_PAGE;
    ngx_str_t text;

    if (ngx_http_arg(api->r, (u_char *) "limit", 5, &text) == NGX_OK) {
        limit = ngx_atoi(text.data, text.len);
    }

    if (limit < 1 || limit > SG_MAX_PAGE) {
        (void) sg_reader_fail(&api->ld.reader, "limit",
                              "must be a whole number from 1 to %d",
                              SG_MAX_PAGE);
        return sg_api_invalid(api);
    }

    api->limit = limit;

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

    return sg_id_valid(api->cursor) || sg_api_position(api, &(uint64_t){ 0 })
               ? NGX_OK
               : sg_api_invalid(api);
}


bool
sg_api_position(sg_api_t *api, uint64_t *position)
{
    sg_str_t rest = api->cursor;

    *position = 0;

    return rest.len == 0
           || (sg_str_take_number(&rest, UINT32_MAX, position) && rest.len == 0)
           || sg_reader_fail(&api->ld.reader, "cursor",
                             "must be the \"next\" of the page before");
}


ngx_int_t
sg_api_no_fields(sg_api_t *api)
{
    return sg_reader_object(&api->ld.reader, api->body, "")
               ? NGX_OK
               : sg_api_invalid(api);
}


/* The body of a request that was redirected here may have been read before. */
ngx_int_t
sg_api_upload(sg_api_t *api)
{
    ngx_http_request_body_t *body = api->r->request_body;

    return body && body->bufs && body->temp_file == NULL ? sg_api_fail(
               api, SG_INVALID_BODY, "Send the inputs to this route itself.")
                                                         : NGX_OK;
}
