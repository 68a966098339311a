#include "api/sg_thread_task.h"

#include "api/sg_reply.h"
#include "nginx_hooks/sg_event.h"
#include "nginx_hooks/sg_threads.h"
#include "store/jobs/sg_spool_space.h"


#define SG_KEEPALIVE_INTERVAL 60000

static ngx_int_t
sg_thread_task_refuse(sg_api_t *api)
{
    return sg_api_fail(api, SG_GATE_UNAVAILABLE,
                       "All threads are busy. Retry shortly.");
}


static void
sg_thread_task_free(sg_thread_task_t *thread_task)
{
    if (thread_task->close) {
        thread_task->close(thread_task);
    }

    ngx_free(thread_task->ngx_task);
    ngx_free(thread_task);
}


#if (NGX_THREADS)

static bool sg_thread_task_post(sg_thread_task_t *thread_task);


static void
sg_thread_task_work(void *data, ngx_log_t *log)
{
    sg_thread_task_t *thread_task = data;

    thread_task->has_more = thread_task->work(thread_task);
}


/* Runs in the event loop after each piece of work. */
static void
sg_thread_task_done(ngx_event_t *ev)
{
    sg_thread_task_t *thread_task =
        sg_container(ev, ngx_thread_task_t, event)->ctx;

    thread_task->busy = false;
    ngx_del_timer(&thread_task->keepalive);

    if (thread_task->api == NULL) {
        sg_thread_task_free(thread_task);
        return;
    }

    if (thread_task->has_more && sg_thread_task_post(thread_task)) {
        return;
    }

    if (thread_task->has_more) {
        thread_task->api->wait_result = sg_thread_task_refuse(thread_task->api);
    }

    sg_waiter_wake(&thread_task->api->store_call.waiter);
}


/*
 * A worker that is shutting down waits for timers, but not for threads.  This
 * timer keeps it alive while the task is busy.
 */
static void
sg_thread_task_keep_alive(ngx_event_t *ev)
{
    ngx_add_timer(ev, SG_KEEPALIVE_INTERVAL);
}


static bool
sg_thread_task_post(sg_thread_task_t *thread_task)
{
    ngx_thread_task_t *ngx_task;

    if (thread_task->ngx_task == NULL) {
        thread_task->ngx_task = ngx_calloc(sizeof(ngx_thread_task_t),
                                           ngx_cycle->log);
    }

    ngx_task = thread_task->ngx_task;
    if (ngx_task == NULL) {
        return false;
    }

    ngx_task->ctx = thread_task;
    ngx_task->handler = sg_thread_task_work;
    sg_event_init(&ngx_task->event, sg_thread_task_done, ngx_cycle->log);

    thread_task->busy = ngx_thread_task_post(
                            thread_task->api->conf->spools->threads, ngx_task)
                        == NGX_OK;

    if (thread_task->busy) {
        sg_event_init(&thread_task->keepalive, sg_thread_task_keep_alive,
                      ngx_cycle->log);
        ngx_add_timer(&thread_task->keepalive, SG_KEEPALIVE_INTERVAL);
    }

    return thread_task->busy;
}


#else

static bool
sg_thread_task_post(sg_thread_task_t *thread_task)
{
    return false;
}


#endif


void *
sg_thread_task_create(sg_api_t *api, size_t size,
                      void (*close)(sg_thread_task_t *thread_task))
{
    sg_thread_task_drop(api);

    api->thread_task = ngx_calloc(size, api->r->connection->log);

    if (api->thread_task) {
        api->thread_task->api = api;
        api->thread_task->close = close;
    }

    return api->thread_task;
}


ngx_int_t
sg_thread_task_try(sg_api_t *api, bool (*work)(sg_thread_task_t *thread_task))
{
    api->thread_task->work = work;
    api->r->read_event_handler = ngx_http_test_reading;

    return sg_thread_task_post(api->thread_task) ? NGX_AGAIN : NGX_OK;
}


ngx_int_t
sg_thread_task_run(sg_api_t *api, bool (*work)(sg_thread_task_t *thread_task))
{
    if (sg_thread_task_try(api, work) == NGX_OK) {
        return sg_thread_task_refuse(api);
    }

    return NGX_AGAIN;
}


void
sg_thread_task_drop(sg_api_t *api)
{
    if (api->thread_task && api->thread_task->busy) {
        api->thread_task->api = NULL;

    } else if (api->thread_task) {
        sg_thread_task_free(api->thread_task);
    }

    api->thread_task = NULL;
}
