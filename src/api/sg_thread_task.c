#include "api/sg_thread_task.h"

#include "api/sg_reply.h"
#include "nginx_hooks/sg_event.h"
#include "nginx_hooks/sg_threads.h"


#define SG_STAY_AWAKE 60000

static ngx_int_t
sg_thread_task_refuse(sg_api_t *api)
{
    return sg_api_fail(api, SG_GATE_UNAVAILABLE,
                       "All threads are busy. Retry shortly.");
}


static void
sg_thread_task_free(sg_thread_task_t *thread_task)
{
    thread_task->close(thread_task);
    ngx_free(thread_task->task);
    ngx_free(thread_task);
}


#if (NGX_THREADS)

static bool sg_thread_task_post(sg_thread_task_t *thread_task);


static void
sg_thread_task_work(void *data, ngx_log_t *log)
{
    sg_thread_task_t *thread_task = data;

    thread_task->more = thread_task->step(thread_task);
}


static void
sg_thread_task_worked(ngx_event_t *ev)
{
    sg_thread_task_t *thread_task =
        sg_container(ev, ngx_thread_task_t, event)->ctx;

    thread_task->busy = false;
    ngx_del_timer(&thread_task->awake);

    if (thread_task->api == NULL) {
        sg_thread_task_free(thread_task);
        return;
    }

    if (thread_task->more && sg_thread_task_post(thread_task)) {
        return;
    }

    if (thread_task->more) {
        thread_task->api->wait_result = sg_thread_task_refuse(thread_task->api);
    }

    sg_waiter_wake(&thread_task->api->store_call.waiter);
}


/* A stopping worker waits for timers, but not for threads. */
static void
sg_thread_task_stay_awake(ngx_event_t *ev)
{
    ngx_add_timer(ev, SG_STAY_AWAKE);
}


static bool
sg_thread_task_post(sg_thread_task_t *thread_task)
{
    ngx_thread_task_t *task;

    if (thread_task->task == NULL) {
        thread_task->task = ngx_calloc(sizeof(ngx_thread_task_t),
                                       ngx_cycle->log);
    }

    task = thread_task->task;
    if (task == NULL) {
        return false;
    }

    task->ctx = thread_task;
    task->handler = sg_thread_task_work;
    sg_event_init(&task->event, sg_thread_task_worked, ngx_cycle->log);

    thread_task->busy = ngx_thread_task_post(
                            sg_api_jobs(thread_task->api)->threads, task)
                        == NGX_OK;

    if (thread_task->busy) {
        sg_event_init(&thread_task->awake, sg_thread_task_stay_awake,
                      ngx_cycle->log);
        ngx_add_timer(&thread_task->awake, SG_STAY_AWAKE);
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
sg_thread_task_run(sg_api_t *api, bool (*step)(sg_thread_task_t *thread_task))
{
    api->thread_task->step = step;
    api->r->read_event_handler = ngx_http_test_reading;

    if (!sg_thread_task_post(api->thread_task)) {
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
