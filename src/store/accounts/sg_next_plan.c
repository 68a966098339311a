#include "store/accounts/sg_next_plan.h"

#include "nginx_hooks/sg_debug.h"
#include "store/history/sg_changes.h"
#include "store/limits/sg_credits.h"
#include "store/sg_layout.h"
#include "store/sg_node.h"

#include <sg_scripts.h>


/* The next plans that a tick sees to, and the ms between two passes. */
#define SG_NEXT_PLANS_AT_ONCE 64
#define SG_NEXT_PLANS_PAUSE   5000


/* It is allocated outside the request's pool: the request may end first. */
typedef struct {
    sg_store_call_t       call;
    sg_waiter_t          *waiter;
    const sg_workspace_t *undated; /* NULL if only the time is needed */
} sg_dating_t;


static sg_script_t sg_plan_dates_script = { SG_SCRIPT_PLAN_DATES };

/* This worker's pass through the workspaces of the file. */
static struct {
    size_t          next;
    uint64_t        due;
    bool            found_any;
    sg_store_call_t pruning;
} sg_pass;


static void
sg_dating_end(sg_dating_t *dating)
{
    sg_waiter_wake(dating->waiter);
    sg_store_call_end(&dating->call);
    ngx_free(dating);
}


static void
sg_dating_read_date(sg_waiter_t *waiter)
{
    sg_dating_t    *dating = (sg_dating_t *) waiter;
    sg_next_plan_t *next = dating->undated->next_plan;

    if (dating->call.result) {
        next->starts = sg_result_number(&dating->call, 0);

        sg_debug(ngx_cycle->log, "next plan of %V: it starts at %L",
                 &dating->undated->id, next->starts);
    }

    sg_dating_end(dating);
}


static void
sg_dating_read_period(sg_waiter_t *waiter)
{
    sg_dating_t          *dating = (sg_dating_t *) waiter;
    const sg_workspace_t *ws = dating->undated;

    waiter->wake = sg_dating_read_date;

    if (ws == NULL || dating->call.result == NULL
        || sg_store_call_send(
               &dating->call, &sg_plan_dates_script, SG_ACCOUNTS_TAG,
               "plan_dates",
               json_pack("[ss%s%s%I]", "date", sg_packed(ws->id),
                         sg_packed(ws->plan),
                         sg_packed(ws->next_plan->workspace.plan),
                         sg_result_number(&dating->call, 0)))
               != NGX_AGAIN)
    {
        sg_dating_end(dating);
    }
}


/* A link has read Redis's clock by the time that it carries any call. */
ngx_int_t
sg_next_plan_prepare(const sg_workspace_t *workspace, sg_waiter_t *waiter)
{
    bool         undated = workspace->next_plan->starts == SG_UNDATED;
    sg_dating_t *dating;

    if (!undated && sg_node_knows_time(workspace->id)) {
        return NGX_OK;
    }

    dating = ngx_alloc(sizeof(sg_dating_t), ngx_cycle->log);
    if (dating == NULL) {
        return NGX_OK;
    }

    *dating = (sg_dating_t){ .call.waiter.wake = sg_dating_read_period,
                             .undated = undated ? workspace : NULL };

    if (sg_credits_period_end(&dating->call, workspace->id,
                              workspace->billing_day)
        != NGX_AGAIN)
    {
        sg_dating_end(dating);
        return NGX_OK;
    }

    sg_waiter_attach(waiter, &dating->waiter);

    return NGX_AGAIN;
}


ngx_int_t
sg_next_plan_list(sg_store_call_t *call, sg_str_t workspace, sg_str_t from,
                  sg_str_t to, int64_t time)
{
    if (sg_str_eq(from, to)) {
        return call ? sg_store_call_finish(call, json_array()) : NGX_OK;
    }

    return sg_changes_add_at(call, workspace,
                             json_pack("{ss ss% ss%}", "type", "plan", "from",
                                       sg_packed(from), "to", sg_packed(to)),
                             time);
}


bool
sg_next_plan_has_begun(const sg_workspace_t *workspace)
{
    sg_next_plan_t *next = workspace->next_plan;

    if (!sg_node_time_has_come(workspace->id, next->starts)) {
        return false;
    }

    if (!next->listed && sg_node.redis && sg_node_knows_time(workspace->id)
        && sg_redis_available(sg_node.redis, workspace->id))
    {
        next->listed = true;

        (void) sg_next_plan_list(NULL, workspace->id, workspace->plan,
                                 next->workspace.plan, next->starts);
    }

    return true;
}


static void
sg_next_plans_pruned(sg_waiter_t *waiter)
{
    /* Its result is all that is needed. */
}


/*
 * Drops the dates of changes that the file no longer has, or the same change
 * would apply at once if it were made again.  It is tried until it succeeds.
 */
static void
sg_next_plans_prune(const sg_accounts_t *accounts)
{
    size_t                i;
    json_t               *args;
    const sg_workspace_t *ws;

    if (ngx_worker != 0 || sg_pass.pruning.result
        || sg_pass.pruning.waiter.awaited) {
        return;
    }

    args = json_pack("[s]", "keep");

    for (i = 0; accounts->undated && i < accounts->nworkspaces; i++) {
        ws = &accounts->workspaces[i];

        if (ws->next_plan
            && json_array_append_new(args, json_pack("s%", sg_packed(ws->id)))
                   != 0)
        {
            json_decref(args);
            return;
        }
    }

    sg_pass.pruning.waiter.wake = sg_next_plans_pruned;

    (void) sg_store_call_send(&sg_pass.pruning, &sg_plan_dates_script,
                              SG_ACCOUNTS_TAG, "plan_dates", args);
}


void
sg_next_plans_run(void)
{
    size_t                n = 0;
    const sg_accounts_t  *accounts = sg_node.conf->accounts;
    const sg_workspace_t *ws;

    if (ngx_exiting || accounts == NULL || accounts->nplans < 2
        || accounts->nworkspaces == 0)
    {
        return;
    }

    sg_next_plans_prune(accounts);

    if (sg_now() < sg_pass.due) {
        return;
    }

    while (sg_pass.next < accounts->nworkspaces) {
        if (n == SG_NEXT_PLANS_AT_ONCE) {
            return;
        }

        ws = &accounts->workspaces[sg_pass.next++];

        if (ws->next_plan && !ws->next_plan->listed) {
            sg_pass.found_any = true;

            n += sg_next_plan_prepare(ws, NULL) == NGX_AGAIN
                 || sg_next_plan_has_begun(ws);
        }
    }

    sg_pass.due = sg_pass.found_any ? sg_now() + SG_NEXT_PLANS_PAUSE
                                    : UINT64_MAX;
    sg_pass.found_any = false;
    sg_pass.next = 0;
}
