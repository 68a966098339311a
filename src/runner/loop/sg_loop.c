#include "runner/loop/sg_loop.h"

#include <errno.h>
#include <openssl/rand.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "client/sg_tool.h"
#include "os/sg_clock.h"


/* After so many events, timers get their chance. */
#define SG_EVENTS_AT_ONCE 64


static int sg_epoll;

/* Indexed by descriptor. */
static sg_io_handler_pt *sg_io_handlers;
static size_t            sg_io_handlers_size;

/* A binary heap from index 1, with the timer that is due first on top. */
static sg_timer_t **sg_timers;
static size_t       sg_timer_count, sg_timers_size;


void *
sg_allocated(void *pointer)
{
    if (pointer == NULL) {
        _exit(sg_fail(SG_EXIT_FAILED, "out of memory"));
    }

    return pointer;
}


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


static void
sg_timer_put(sg_timer_t *timer, size_t position)
{
    sg_timers[position] = timer;
    timer->position = position;
}


/* Puts the timer at that position, or as far up or down as it belongs. */
static void
sg_timer_sift(sg_timer_t *timer, size_t at)
{
    size_t child;

    for (; at > 1 && timer->due < sg_timers[at / 2]->due; at /= 2) {
        sg_timer_put(sg_timers[at / 2], at);
    }

    for (child = 2 * at; child <= sg_timer_count; child = 2 * at) {
        if (child < sg_timer_count
            && sg_timers[child + 1]->due < sg_timers[child]->due) {
            child++;
        }

        if (timer->due <= sg_timers[child]->due) {
            break;
        }

        sg_timer_put(sg_timers[child], at);
        at = child;
    }

    sg_timer_put(timer, at);
}


static uint64_t
sg_timer_due(int64_t delay)
{
    return sg_now_us() + (uint64_t) (delay > 0 ? delay : 0) * 1000;
}


void
sg_timer_set(sg_timer_t *timer, int64_t delay)
{
    if (timer->position == 0) {
        timer->position = ++sg_timer_count;
    }

    if (sg_timer_count >= sg_timers_size) {
        sg_timers_size = 2 * sg_timer_count + 64;
        sg_timers = sg_allocated(
            reallocarray(sg_timers, sg_timers_size, sizeof(sg_timer_t *)));
    }

    timer->due = sg_timer_due(delay);
    sg_timer_sift(timer, timer->position);
}


void
sg_timer_set_within(sg_timer_t *timer, int64_t delay)
{
    if (timer->position == 0 || timer->due > sg_timer_due(delay)) {
        sg_timer_set(timer, delay);
    }
}


void
sg_timer_clear(sg_timer_t *timer)
{
    sg_timer_t *last;

    if (timer->position == 0) {
        return;
    }

    last = sg_timers[sg_timer_count--];

    if (last != timer) {
        sg_timer_sift(last, timer->position);
    }

    timer->position = 0;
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
    uint64_t now = sg_now_us();

    if (sg_timer_count == 0) {
        return -1;
    }

    if (sg_timers[1]->due <= now) {
        return 0;
    }

    return (int) ((sg_timers[1]->due - now + 999) / 1000);
}


void
sg_loop_run_once(void)
{
    int                i, n;
    uint64_t           now;
    sg_timer_t        *timer;
    struct epoll_event events[SG_EVENTS_AT_ONCE];

    n = epoll_wait(sg_epoll, events, SG_EVENTS_AT_ONCE, sg_loop_timeout());

    for (i = 0; i < n; i++) {
        sg_io_handlers[events[i].data.fd](events[i].data.fd, events[i].events);
    }

    /* A timer that a handler sets from here on waits for the next round. */

    now = sg_now_us();

    while (sg_timer_count && sg_timers[1]->due < now) {
        timer = sg_timers[1];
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
