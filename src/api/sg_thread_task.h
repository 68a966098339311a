/*
 * Runs work that blocks, such as reading or writing the spool, in nginx's
 * thread pool on behalf of an API request.  A request has one thread task at
 * most.
 *
 * A thread cannot be cancelled, and the client may leave at any time.  So a
 * thread task is allocated outside the request's pool, and must own all that
 * its "work" function touches: that function must not use "api", the request or
 * its pool.  If the request ends while the task is queued or running, it is
 * only detached, and is closed and freed when the thread has returned.
 *
 * Long work is done in pieces.  After each piece the task goes to the back of
 * the thread pool's queue, so one large job cannot keep a thread from others,
 * and work for a request that has ended stops early.  If the queue is full, the
 * request is answered with 503.
 */

#ifndef SG_THREAD_TASK_H
#define SG_THREAD_TASK_H

#include "api/sg_api.h"


/* Make this the first member of a struct that holds the work's own state. */
struct sg_thread_task_s {
    /* Runs in a thread: does one piece, and returns true if more is left. */
    bool (*work)(sg_thread_task_t *thread_task);

    /* If set, runs in the event loop just before the task is freed. */
    void (*close)(sg_thread_task_t *thread_task);

    sg_api_t   *api;      /* NULL once the request has ended */
    void       *ngx_task; /* an ngx_thread_task_t */
    bool        busy;     /* queued or running */
    bool        has_more;
    ngx_event_t keepalive;
};


/*
 * Allocates "size" zeroed bytes as api->thread_task, and drops any earlier
 * task.  Returns NULL if there is no memory.
 */
void *sg_thread_task_create(sg_api_t *api, size_t size,
                            void (*close)(sg_thread_task_t *thread_task));

/*
 * A step returns this to have the next step run once "work" has returned false.
 */
ngx_int_t sg_thread_task_run(sg_api_t *api,
                             bool (*work)(sg_thread_task_t *thread_task));

/* The same, but if the queue is full, the next step runs without the work. */
ngx_int_t sg_thread_task_try(sg_api_t *api,
                             bool (*work)(sg_thread_task_t *thread_task));

/* Frees the request's task now, or detaches it if it is busy. */
void sg_thread_task_drop(sg_api_t *api);

#endif
