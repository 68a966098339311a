/*
 * The runner's event loop: descriptors and timers, on one thread.  Nothing that
 * runs on it may block; sg_disk_work.h has threads for that.
 *
 * All of the runner follows two rules:
 *
 *   - A function that begins something never calls its handler itself.  The
 *     loop does that later.
 *   - A transfer or disk work that has begun always ends with one call of its
 *     handler, even if it is aborted.  Its owner is freed only after that.
 */

#ifndef SG_LOOP_H
#define SG_LOOP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "runner/loop/sg_heap.h"
#include "runner/loop/sg_memory.h"


typedef void (*sg_handler_pt)(void *data);
typedef void (*sg_io_handler_pt)(int fd, uint32_t events);

/* Set "handler" and "data", and leave the rest zero. */
typedef struct {
    sg_handler_pt  handler;
    void          *data;
    sg_heap_node_t node; /* whose key is when it is due, in microseconds */
} sg_timer_t;


bool sg_loop_init(void);

/* Waits for events or the next timer, and runs the handlers. */
void sg_loop_run_once(void);

/* "events" are epoll's, level-triggered.  With none, it stops watching. */
bool sg_loop_watch(int fd, uint32_t events, sg_io_handler_pt handler);

/* Delays are in ms.  The second does nothing if the timer is due sooner. */
void sg_timer_set(sg_timer_t *timer, int64_t delay);
void sg_timer_set_within(sg_timer_t *timer, int64_t delay);
void sg_timer_clear(sg_timer_t *timer);

/* Returns a random time from half of "ms" up to all of it. */
int64_t sg_jitter(int64_t ms);

#endif
