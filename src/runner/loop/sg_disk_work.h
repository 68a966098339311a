/*
 * Runs what blocks, or takes long, in threads beside the loop.  Work that waits
 * for fsync() has threads of its own, so that reads and writes go on meanwhile.
 * Each queue is first in, first out, so do long work in pieces.
 */

#ifndef SG_DISK_WORK_H
#define SG_DISK_WORK_H

#include "runner/loop/sg_list.h"
#include "runner/loop/sg_loop.h"


typedef enum {
    SG_DISK_IO,
    SG_DISK_SYNC
} sg_disk_queue_e;

/* Starts as all zeroes, and can be used again once "done" has been called. */
typedef struct {
    sg_list_t     link;
    sg_handler_pt work;
    sg_handler_pt done;
    void         *data;
    bool          busy;
} sg_disk_work_t;


/* Block signals first, so that the threads inherit that. */
bool sg_disk_init(void);

/* Finishes the threads.  No work may be left. */
void sg_disk_close(void);

/*
 * Calls "work" in a thread, and then "done" on the loop.  Until then the loop
 * must not change what "work" reads, or look at what it changes.
 */
void sg_disk_run(sg_disk_work_t *w, sg_disk_queue_e queue, sg_handler_pt work,
                 sg_handler_pt done, void *data);

bool sg_disk_is_idle(void);

#endif
