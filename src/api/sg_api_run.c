#include "api/sg_api_run.h"

#include "api/sg_reply.h"
#include "api/sg_thread_task.h"
#include "core/base/sg_assert.h"
#include "nginx_hooks/sg_downstream.h"
#include "nginx_hooks/sg_event.h"
#include "store/sg_counters.h"


static void
sg_api_cleanup(void *data)
{
    sg_api_t *api = data;

    sg_store_call_end(&api->store_call);
    sg_arena_free(&api->arena);
    json_decref(api->body);
    json_decref(api->answer);
    json_decref(api->stored);
    json_decref(api->task);
    json_decref(api->options);
    json_decref(api->deliveries);
    json_decref(api->saved);
    json_decref(api->targets);
    sg_thread_task_drop(api);

    sg_event_cancel(&api->timer);
}


/*
 * Logs and counts the change that a route has made, or logs that it may have
 * been made if Redis did not answer.  Changes that a runner's token may make
 * are logged only if the log's level is "info" or "debug", because a backend
 * may take and free an API lease for every page that it crawls.
 */
static void
sg_api_audit(sg_api_t *api)
{
    bool     outcome_unknown = api->code == SG_GATE_UNAVAILABLE;
    u_char   who[sizeof("key \"\"") + SG_ID_MAX];
    sg_str_t fields = sg_literal("");

    if (api->route->change == NULL
        || (api->code != SG_PASSED && !outcome_unknown)) {
        return;
    }

    sg_count(changes, !outcome_unknown);

    if (api->route->role == SG_ROLE_RUNNER
        && api->r->connection->log->log_level < NGX_LOG_INFO)
    {
        return;
    }

    (void) json_object_del(api->body, "secret");

    if (sg_reader_get(api->body, "webhook")) {
        (void) json_object_set_new(api->body, "webhook", json_string("-"));
    }

    if (!outcome_unknown && json_object_size(api->body)) {
        (void) sg_load_text(&api->loader, api->body, &fields);
    }

    if (api->manager) {
        ngx_sprintf(who, "key \"%V\"%Z", &api->manager->id);

    } else {
        ngx_sprintf(who, "%s%Z",
                    api->role == SG_ROLE_ADMIN ? "admin" : "runner");
    }

    sg_api_log(api, NGX_LOG_NOTICE, "scrapegate: %s %s%s: %V%s%V %V", who,
               outcome_unknown ? "may have " : "", api->route->change, &api->id,
               api->id.len && api->name.len ? " " : "", &api->name, &fields);
}


static ngx_int_t
sg_api_run_next_step(sg_api_t *api)
{
    sg_api_step_pt step;

    if (api->needs_result && api->store_call.result == NULL) {
        if (api->route->change) {
            return sg_api_fail(
                api, SG_GATE_UNAVAILABLE,
                "Redis does not answer. The change may have been made all the same.");
        }

        return sg_api_fail(api, SG_GATE_UNAVAILABLE, "Redis does not answer.");
    }

    while (*api->steps.next == NULL && api->ncallers) {
        api->steps = api->callers[--api->ncallers];
    }

    step = *api->steps.next;

    /* The last step of a route must answer, or go to an earlier step. */
    if (!sg_assert(step != NULL)) {
        return NGX_ERROR;
    }

    api->needs_result = false;
    api->steps.next++;

    return step(api);
}


void
sg_api_run(sg_api_t *api, ngx_int_t rc)
{
    while (rc == NGX_OK) {
        rc = sg_api_run_next_step(api);
    }

    if (rc == NGX_AGAIN) {
        return;
    }

    if (api->on_failure && !api->r->header_sent
        && (rc == NGX_ERROR || api->code != SG_PASSED))
    {
        rc = api->on_failure(api);
    }

    if (rc == NGX_DONE) {
        sg_api_audit(api);
    }

    if (api->r->header_sent) {
        /* A download has failed midway, and can only be broken off. */
        ngx_http_finalize_request(api->r, NGX_ERROR);

    } else if (rc == NGX_DONE) {
        /* An upload may have been refused unread. */
        sg_downstream_discard_body(api->r);
        ngx_http_finalize_request(api->r, sg_api_send(api));

    } else {
        ngx_http_finalize_request(api->r, NGX_HTTP_INTERNAL_SERVER_ERROR);
    }
}


/*
 * The cast is valid because the waiter is the first member of the store call,
 * which is the first of sg_api_t.
 */
static void
sg_api_wake(sg_waiter_t *waiter)
{
    sg_api_t         *api = (sg_api_t *) waiter;
    ngx_connection_t *c = api->r->connection;

    ngx_http_set_log_request(c->log, api->r);

    sg_api_run(api, api->wait_result);
    ngx_http_run_posted_requests(c);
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
                       .wait_result = NGX_OK,
                       .r = r,
                       .conf = &sg_gate_conf(r)->store };
    api->id = api->name = api->cursor = sg_literal("");
    api->loader = (sg_loader_t){ { .error = &api->error },
                                 &api->arena,
                                 api->conf->accounts };

    cleanup->handler = sg_api_cleanup;

    return api;
}


/*
 * The request's module context already holds the gate's sg_request_t, so the
 * API request is found by its handler among the pool's cleanups.
 */
sg_api_t *
sg_api_find(ngx_http_request_t *r)
{
    ngx_pool_cleanup_t *cleanup = r->pool->cleanup;

    while (cleanup->handler != sg_api_cleanup) {
        cleanup = cleanup->next;
    }

    return cleanup->data;
}
