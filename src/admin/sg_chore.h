/*
 * Work that blocks, done in a thread for a call of a service.  A chore owns all
 * that it touches, so the request may end while a thread has it.
 */

#ifndef SG_CHORE_H
#define SG_CHORE_H

#include "admin/sg_api.h"


/* Begins a block from ngx_calloc(). */
struct sg_chore_s {
    /* In a thread: does some of the work, and returns true while there is more. */
    bool (*step)(sg_chore_t *chore);
    void (*close)(sg_chore_t *chore);

    sg_api_t   *api; /* NULL once the request has ended */
    void       *task;
    bool        busy;
    bool        more;
    ngx_event_t awake;
};

/* NULL if nginx has no threads. */
void *sg_chore_threads(ngx_conf_t *cf);

/* Makes it the call's, in place of the one before.  NULL without memory. */
void *sg_chore_create(sg_api_t *api, size_t size,
                      void (*close)(sg_chore_t *chore));

/* For a step of the call to return: goes on once the work is done. */
ngx_int_t sg_chore_run(sg_api_t *api, bool (*step)(sg_chore_t *chore));

void sg_chore_drop(sg_api_t *api);

#endif
