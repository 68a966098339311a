#include "gate/sg_live_report.h"

#include "gate/sg_cause.h"
#include "nginx_hooks/sg_time.h"
#include "store/usage/sg_activity_feed.h"
#include "store/usage/sg_details.h"


/* A wait for a slot is in the activity after so many ms, or once it has ended. */
#define SG_NOTED_WAIT 1000


static ngx_queue_t sg_live = { &sg_live, &sg_live };


void
sg_live_report_add(sg_request_t *req)
{
    if (req->live.next == NULL) {
        ngx_queue_insert_tail(&sg_live, &req->live);
    }
}


void
sg_live_report_remove(sg_request_t *req)
{
    if (req->live.next) {
        ngx_queue_remove(&req->live);
        req->live.next = NULL;
    }
}


/* Lets a workspace rank as troubled before any of its requests has ended. */
static void
sg_live_report_long_wait(sg_request_t *req)
{
    const sg_workspace_t *workspace = req->key->workspace;

    if (!req->wait_noted && !sg_request_is_batch_input(req)) {
        req->wait_noted = 1;
        sg_activity_feed_add(workspace->id, workspace->fingerprint,
                             ngx_time() / 60, &(sg_activity_t){ .waited = 1 });
    }
}


static void
sg_live_report_shared_wait(sg_request_t *req)
{
    const sg_target_t *target;
    sg_cause_e cause = sg_cause_of_shared_wait(req, sg_cached_now(), &target);

    if (cause != SG_CAUSE_NONE) {
        sg_live_report_long_wait(req);
    }

    if (cause == SG_CAUSE_SERVICE_BUSY) {
        sg_details_add_gauge(req->key->workspace, SG_GAUGE_FOR_POOL, 1);
    }

    if (cause != SG_CAUSE_TARGET_BUSY) {
        return;
    }

    sg_details_add_gauge(req->key->workspace, SG_GAUGE_FOR_TARGET, 1);

    if (!req->site_noted) {
        req->site_noted = 1;
        sg_details_add_site(req->key->workspace, cause, target->domain);
    }
}


static void
sg_live_report_request(sg_request_t *req)
{
    const sg_workspace_t *workspace = req->key->workspace;

    if (sg_request_is_batch_input(req)) {
        if (req->slots && !req->settled) {
            sg_details_add_gauge(workspace, SG_GAUGE_INPUT_SLOTS, req->slots);
        }

    } else if (req->claims->admission.queue_entry) {
        sg_details_add_gauge(
            workspace,
            req->behind_batch ? SG_GAUGE_BEHIND_BATCH : SG_GAUGE_FOR_SLOT, 1);

        if (req->queued && sg_cached_now() - req->queued >= SG_NOTED_WAIT) {
            sg_live_report_long_wait(req);
        }
    }

    sg_live_report_shared_wait(req);
}


void
sg_live_report(void)
{
    ngx_queue_t  *q, *next;
    sg_request_t *req;

    for (q = ngx_queue_head(&sg_live); q != ngx_queue_sentinel(&sg_live);
         q = next) {
        next = ngx_queue_next(q);
        req = sg_container(q, sg_request_t, live);

        if (req->is_scrape && sg_request_has_workspace(req)) {
            sg_live_report_request(req);
        }

        /* It is added again if it waits after a redirect. */

        if (req->step == NULL && !sg_request_is_batch_input(req)) {
            sg_live_report_remove(req);
        }
    }
}
