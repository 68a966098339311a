/*
 * Work that blocks, done in a thread for a call of a service.  A chore owns all
 * that it touches, so the request may end while a thread has it.
 */

#ifndef SG_THREAD_TASK_H
#define SG_THREAD_TASK_H

#include "api/sg_api.h"


/* Begins a block from ngx_calloc(). */
struct sg_thread_task_s {
    /*
     * In a thread: does some of the work, and returns true while there is
     * has_more.
     */
    bool (*work)(sg_thread_task_t *thread_task);
    void (*close)(sg_thread_task_t *thread_task);

    sg_api_t   *api; /* NULL once the request has ended */
    void       *ngx_task;
    bool        busy;
    bool        has_more;
    ngx_event_t keepalive;
};


/* Makes it the call's, in place of the one before.  NULL without memory. */
void *sg_thread_task_create(sg_api_t *api, size_t size,
                            void (*close)(sg_thread_task_t *thread_task));

/* For a work of the call to return: goes on once the work is done. */
ngx_int_t sg_thread_task_run(sg_api_t *api,
                             bool (*work)(sg_thread_task_t *thread_task));

void sg_thread_task_drop(sg_api_t *api);

#endif
