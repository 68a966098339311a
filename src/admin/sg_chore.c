#include "admin/sg_chore.h"

#include "admin/sg_reply.h"
#include "nginx_hooks/sg_event.h"
#include "store/sg_node.h"


#if (NGX_THREADS)
#include <ngx_thread_pool.h>

/* With --with-compat, the nginx that loads this may have no threads. */
#pragma weak ngx_thread_pool_add
#pragma weak ngx_thread_task_post
#endif


#define SG_STAY_AWAKE 60000

static ngx_int_t
sg_chore_refuse(sg_api_t *api)
{
    return sg_api_fail(api, SG_GATE_UNAVAILABLE,
                       "All threads are busy. Retry shortly.");
}


static void
sg_chore_free(sg_chore_t *chore)
{
    chore->close(chore);
    ngx_free(chore->task);
    ngx_free(chore);
}


#if (NGX_THREADS)

static bool sg_chore_post(sg_chore_t *chore);


void *
sg_chore_threads(ngx_conf_t *cf)
{
    return ngx_thread_pool_add ? ngx_thread_pool_add(cf, NULL) : NULL;
}


static void
sg_chore_work(void *data, ngx_log_t *log)
{
    sg_chore_t *chore = data;

    chore->more = chore->step(chore);
}


static void
sg_chore_worked(ngx_event_t *ev)
{
    static const sg_api_step_pt failure = sg_chore_refuse;

    sg_chore_t *chore = sg_container(ev, ngx_thread_task_t, event)->ctx;

    chore->busy = false;
    ngx_del_timer(&chore->awake);

    if (chore->api == NULL) {
        sg_chore_free(chore);
        return;
    }

    if (chore->more && sg_chore_post(chore)) {
        return;
    }

    if (chore->more) {
        chore->api->step = &failure;
    }

    sg_waiter_wake(&chore->api->errand.waiter);
}


/* A stopping worker waits for timers, but not for threads. */
static void
sg_chore_stay_awake(ngx_event_t *ev)
{
    ngx_add_timer(ev, SG_STAY_AWAKE);
}


static bool
sg_chore_post(sg_chore_t *chore)
{
    ngx_thread_task_t *task;

    task = chore->task = chore->task ? chore->task
                                     : ngx_calloc(sizeof(ngx_thread_task_t),
                                                  ngx_cycle->log);
    if (task == NULL) {
        return false;
    }

    task->ctx = chore;
    task->handler = sg_chore_work;
    sg_event_init(&task->event, sg_chore_worked, ngx_cycle->log);

    chore->busy = ngx_thread_task_post(sg_api_jobs(chore->api)->threads, task)
                  == NGX_OK;

    if (chore->busy) {
        sg_event_init(&chore->awake, sg_chore_stay_awake, ngx_cycle->log);
        ngx_add_timer(&chore->awake, SG_STAY_AWAKE);
    }

    return chore->busy;
}


#else

void *
sg_chore_threads(ngx_conf_t *cf)
{
    return NULL;
}


static bool
sg_chore_post(sg_chore_t *chore)
{
    return false;
}


#endif


void *
sg_chore_create(sg_api_t *api, size_t size, void (*close)(sg_chore_t *chore))
{
    sg_chore_drop(api);

    api->chore = ngx_calloc(size, api->r->connection->log);

    if (api->chore) {
        api->chore->api = api;
        api->chore->close = close;
    }

    return api->chore;
}


ngx_int_t
sg_chore_run(sg_api_t *api, bool (*step)(sg_chore_t *chore))
{
    api->chore->step = step;
    api->r->read_event_handler = ngx_http_test_reading;

    return sg_chore_post(api->chore) ? NGX_AGAIN : sg_chore_refuse(api);
}


void
sg_chore_drop(sg_api_t *api)
{
    if (api->chore && api->chore->busy) {
        api->chore->api = NULL;

    } else if (api->chore) {
        sg_chore_free(api->chore);
    }

    api->chore = NULL;
}
