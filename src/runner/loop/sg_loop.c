#include "runner/loop/sg_loop.h"

#include <errno.h>
#include <jansson.h>
#include <openssl/rand.h>
#include <stdlib.h>
#include <sys/epoll.h>

#include "core/base/sg_str.h"
#include "os/sg_clock.h"


/* After so many events, timers get their chance. */
#define SG_EVENTS_AT_ONCE 64


static int sg_epoll;

/* Indexed by descriptor. */
static sg_io_handler_pt *sg_io_handlers;
static size_t            sg_io_handlers_size;

static sg_heap_t sg_timers;


static void *
sg_json_allocate(size_t size)
{
    return sg_allocated(malloc(size));
}


int64_t
sg_jitter(int64_t ms)
{
    uint16_t n = 0;

    (void) RAND_bytes((uint8_t *) &n, sizeof(n));

    return ms - ms * n / UINT16_MAX / 2;
}


static int64_t
sg_timer_due(int64_t delay)
{
    return (int64_t) sg_now_us() + (delay > 0 ? delay : 0) * 1000;
}


void
sg_timer_set(sg_timer_t *timer, int64_t delay)
{
    sg_heap_set(&sg_timers, &timer->node, sg_timer_due(delay));
}


void
sg_timer_set_within(sg_timer_t *timer, int64_t delay)
{
    if (timer->node.position == 0 || timer->node.key > sg_timer_due(delay)) {
        sg_timer_set(timer, delay);
    }
}


void
sg_timer_clear(sg_timer_t *timer)
{
    sg_heap_remove(&sg_timers, &timer->node);
}


bool
sg_loop_watch(int fd, uint32_t events, sg_io_handler_pt handler)
{
    struct epoll_event event = { .events = events, .data.fd = fd };

    if (events == 0) {
        return epoll_ctl(sg_epoll, EPOLL_CTL_DEL, fd, NULL) == 0;
    }

    if ((size_t) fd >= sg_io_handlers_size) {
        sg_io_handlers_size = 2 * (size_t) fd + 64;
        sg_io_handlers = sg_allocated(reallocarray(
            sg_io_handlers, sg_io_handlers_size, sizeof(sg_io_handler_pt)));
    }

    sg_io_handlers[fd] = handler;

    return epoll_ctl(sg_epoll, EPOLL_CTL_ADD, fd, &event) == 0
           || (errno == EEXIST
               && epoll_ctl(sg_epoll, EPOLL_CTL_MOD, fd, &event) == 0);
}


/* The ms until the first timer is due, rounded up; or -1 if none is set. */
static int
sg_loop_timeout(void)
{
    int64_t         now = (int64_t) sg_now_us();
    sg_heap_node_t *first = sg_heap_top(&sg_timers);

    if (first == NULL) {
        return -1;
    }

    return first->key <= now ? 0 : (int) ((first->key - now + 999) / 1000);
}


void
sg_loop_run_once(void)
{
    int                i, n;
    int64_t            now;
    sg_heap_node_t    *first;
    sg_timer_t        *timer;
    struct epoll_event events[SG_EVENTS_AT_ONCE];

    n = epoll_wait(sg_epoll, events, SG_EVENTS_AT_ONCE, sg_loop_timeout());

    for (i = 0; i < n; i++) {
        sg_io_handlers[events[i].data.fd](events[i].data.fd, events[i].events);
    }

    /* A timer that a handler sets from here on waits for the next round. */

    now = (int64_t) sg_now_us();

    while ((first = sg_heap_top(&sg_timers)) && first->key < now) {
        timer = sg_container(first, sg_timer_t, node);
        sg_timer_clear(timer);
        timer->handler(timer->data);
    }
}


bool
sg_loop_init(void)
{
    json_set_alloc_funcs(sg_json_allocate, free);
    sg_epoll = epoll_create1(EPOLL_CLOEXEC);

    return sg_epoll != -1;
}
