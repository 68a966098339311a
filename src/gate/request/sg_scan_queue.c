#include "gate/request/sg_scan_queue.h"

#include "gate/request/sg_request_scan.h"
#include "nginx_hooks/sg_event.h"
#include "os/sg_clock.h"
#include "store/targets/sg_overrides.h"


#define SG_TIME_SLICE  2 /* ms */
#define SG_MAX_SCANS   8
#define SG_KEEP_WORKER 1000


struct sg_queued_scan_s {
    ngx_queue_t       queue;
    sg_request_scan_t scan; /* its "body" is NULL until its first time slice */
    sg_store_call_t   overrides;
};


static ngx_queue_t sg_scans = { &sg_scans, &sg_scans };
static ngx_event_t sg_scan_event;


void
sg_scan_queue_remove(sg_request_t *req)
{
    if (req->queued_scan) {
        ngx_queue_remove(&req->queued_scan->queue);
        sg_store_call_end(&req->queued_scan->overrides);
        ngx_free(req->queued_scan->scan.body);
        req->queued_scan = NULL;
    }
}


/*
 * Moves the scan behind the others that are under way, but before those that
 * wait.
 */
static void
sg_scan_queue_move_back(sg_queued_scan_t *queued)
{
    ngx_uint_t   i;
    ngx_queue_t *after = &sg_scans;

    ngx_queue_remove(&queued->queue);

    for (i = 1; i < SG_MAX_SCANS && after->next != &sg_scans; i++) {
        after = after->next;
    }

    ngx_queue_insert_after(after, &queued->queue);
}


static void
sg_scan_queue_time_slice(ngx_event_t *ev)
{
    uint64_t           end = sg_now() + SG_TIME_SLICE;
    ngx_int_t          rc = NGX_AGAIN;
    sg_queued_scan_t  *queued;
    sg_request_scan_t *scan;

    if (ngx_queue_empty(&sg_scans)) {
        if (ev->timer_set) {
            ngx_del_timer(ev);
        }

        return;
    }

    /*
     * A stopping worker waits for timers but not for posted events, so a timer
     * keeps it.
     */

    ngx_post_event(ev, &ngx_posted_next_events);
    ngx_add_timer(ev, SG_KEEP_WORKER);

    queued = sg_container(ngx_queue_head(&sg_scans), sg_queued_scan_t, queue);
    scan = &queued->scan;

    if (scan->body == NULL) {
        scan->body = ngx_alloc(sizeof(sg_body_t),
                               scan->req->r->connection->log);
        rc = scan->body ? sg_request_scan_begin(scan) : NGX_ERROR;
    }

    while (rc == NGX_AGAIN && sg_now() < end) {
        rc = sg_request_scan_piece(scan);
    }

    if (rc == NGX_AGAIN) {
        sg_scan_queue_move_back(queued);
        return;
    }

    scan->req->scan_failed = sg_request_scan_conclude(scan, rc) != NGX_OK;

    sg_scan_queue_remove(scan->req);
    sg_request_wake(scan->req);
}


static void
sg_scan_queue_insert(sg_queued_scan_t *queued)
{
    ngx_queue_insert_tail(&sg_scans, &queued->queue);

    if (sg_scan_event.handler == NULL) {
        sg_event_init(&sg_scan_event, sg_scan_queue_time_slice, ngx_cycle->log);
    }

    ngx_post_event(&sg_scan_event, &ngx_posted_events);
}


static void
sg_scan_queue_got_overrides(sg_waiter_t *waiter)
{
    sg_queued_scan_t *queued = sg_container(waiter, sg_queued_scan_t,
                                            overrides.waiter);

    sg_overrides_learn(&queued->overrides);
    sg_scan_queue_insert(queued);
}


/*
 * A node that has just started asks for the overrides first, or a denied target
 * could pass.  If Redis does not answer, the scan goes on without them.
 */
ngx_int_t
sg_scan_queue_add(sg_request_t *req)
{
    sg_queued_scan_t *queued;

    queued = ngx_pcalloc(req->r->pool, sizeof(sg_queued_scan_t));
    if (queued == NULL) {
        return NGX_ERROR;
    }

    req->queued_scan = queued;
    queued->scan.req = req;
    queued->overrides.waiter.wake = sg_scan_queue_got_overrides;
    ngx_queue_init(&queued->queue);

    if (sg_overrides_are_known()
        || sg_overrides_fetch(&queued->overrides) != NGX_AGAIN)
    {
        sg_scan_queue_insert(queued);
    }

    return NGX_AGAIN;
}
