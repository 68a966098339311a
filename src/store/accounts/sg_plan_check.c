#include "store/accounts/sg_plan_check.h"

#include "nginx_hooks/sg_debug.h"
#include "store/accounts/sg_registry.h"
#include "store/accounts/sg_stored_plan.h"
#include "store/sg_node.h"


#define SG_PLAN_CHECK_PAGE 100 /* workspaces */

/*
 * The ms between two checks.  There are fewer while a check fails or finds
 * something, so that a repair shows soon.
 */
#define SG_PLAN_CHECK_PAUSE       60000
#define SG_PLAN_CHECK_SHORT_PAUSE 1000

/* With many workspaces, the pause is at least so many times a check's time. */
#define SG_PLAN_CHECK_REST 20


#define sg_plan_check_text(i) sg_json_text(json_array_get(sg_check.page, i))


static void sg_plan_check_ask(sg_str_t after);
static void sg_plan_check_go_on(void);


static struct {
    sg_store_call_t call;
    json_t         *page;   /* the result of the latest listing */
    size_t          at;     /* the position in it of a workspace's id */
    sg_planless_t   found;  /* so far */
    size_t          hidden; /* so far */
    sg_planless_t   logged;
    uint64_t        began;
    uint64_t        ended;
    bool            running;
    bool            complete; /* the last one has read all workspaces */
} sg_check;


/* Returns true if the field names a plan that is lost. */
static bool
sg_plan_check_field(sg_str_t id, json_t *fields, bool is_next)
{
    sg_planless_t *found = &sg_check.found;
    sg_str_t       plan = sg_json_text(
              json_object_get(fields, is_next ? "next_plan" : "plan"));

    if (!sg_id_valid(plan) || sg_accounts_plan(sg_node.conf->accounts, plan)) {
        return false;
    }

    if (found->count < SG_PLANLESS_NAMED) {
        (void) sg_put((u_char *) found->named[found->count].id, id);
        (void) sg_put((u_char *) found->named[found->count].plan, plan);
        found->named[found->count].is_next = is_next;
    }

    found->count++;

    return true;
}


/* Returns true if the workspace is to be rewritten. */
static bool
sg_plan_check_workspace(sg_str_t id, sg_str_t text)
{
    bool       outdated;
    json_t    *fields;
    sg_error_t error;

    if (!sg_id_valid(id)) {
        return false;
    }

    if (sg_accounts_workspace(sg_node.conf->accounts, id)) {
        sg_check.hidden++;
        return false;
    }

    fields = sg_json_parse(text, &error);
    outdated = sg_stored_plan_is_outdated(fields);

    if (!outdated && !sg_plan_check_field(id, fields, false)) {
        (void) sg_plan_check_field(id, fields, true);
    }

    json_decref(fields);

    return outdated;
}


static void
sg_plan_check_log(const sg_planless_t *found)
{
    size_t i;

    if (found->count == 0) {
        ngx_log_error(NGX_LOG_NOTICE, ngx_cycle->log, 0,
                      "scrapegate: every workspace in Redis has a plan again");
    }

    for (i = 0; i < ngx_min(found->count, SG_PLANLESS_NAMED); i++) {
        ngx_log_error(NGX_LOG_ERR, ngx_cycle->log, 0,
                      "scrapegate: workspace \"%s\" in Redis %s: "
                      "unknown plan \"%s\"; add that plan to the "
                      "accounts file, or give the workspace another",
                      found->named[i].id,
                      found->named[i].is_next ? "stays on its plan: next_plan"
                                              : "cannot be used: plan",
                      found->named[i].plan);
    }

    if (found->count > SG_PLANLESS_NAMED) {
        ngx_log_error(NGX_LOG_ERR, ngx_cycle->log, 0,
                      "scrapegate: %uz more workspaces in Redis have an "
                      "unknown plan; \"scrapegate workspace list\" shows them "
                      "without limits",
                      found->count - SG_PLANLESS_NAMED);
    }
}


static void
sg_plan_check_store(void)
{
    sg_zone_t *zone = sg_node.zone;

    sg_zone_lock(zone);

    if (!sg_node_is_superseded()) {
        zone->planless = sg_check.found;
        zone->hidden = sg_check.hidden;
    }

    sg_zone_unlock(zone);
}


static void
sg_plan_check_end(bool complete)
{
    sg_check.running = false;
    sg_check.complete = complete;
    sg_check.ended = sg_now();

    sg_store_call_end(&sg_check.call);
    json_decref(sg_check.page);
    sg_check.page = NULL;

    sg_debug(ngx_cycle->log, "plan check: complete:%d unknown:%uz", complete,
             sg_check.found.count);

    if (!complete) {
        return;
    }

    sg_plan_check_store();

    if (ngx_memcmp(&sg_check.found, &sg_check.logged, sizeof(sg_planless_t))
        != 0) {
        sg_plan_check_log(&sg_check.found);
        sg_check.logged = sg_check.found;
    }
}


/* Ends the check if its last call has failed. */
static bool
sg_plan_check_has_failed(void)
{
    /* After a reload, a stopping worker's plans are no longer the node's. */

    if (sg_check.call.result == NULL || ngx_exiting) {
        sg_plan_check_end(false);
        return true;
    }

    return false;
}


static void
sg_plan_check_rewritten(sg_waiter_t *waiter)
{
    if (!sg_plan_check_has_failed()) {
        sg_check.at += 2;
        sg_plan_check_go_on();
    }
}


static void
sg_plan_check_rewrite(sg_waiter_t *waiter)
{
    if (sg_plan_check_has_failed()) {
        return;
    }

    waiter->wake = sg_plan_check_rewritten;

    if (sg_stored_plan_rewrite(&sg_check.call, sg_plan_check_text(sg_check.at),
                               sg_plan_check_text(sg_check.at + 1))
        != NGX_AGAIN)
    {
        sg_plan_check_end(false);
    }
}


static void
sg_plan_check_go_on(void)
{
    size_t   n = json_array_size(sg_check.page);
    sg_str_t id, text;

    for (/* void */; sg_check.at + 1 < n; sg_check.at += 2) {
        id = sg_plan_check_text(sg_check.at);
        text = sg_plan_check_text(sg_check.at + 1);

        if (sg_plan_check_workspace(id, text)) {
            sg_check.call.waiter.wake = sg_plan_check_rewrite;

            if (sg_stored_plan_list(&sg_check.call, id, text) == NGX_OK) {
                sg_plan_check_rewrite(&sg_check.call.waiter);
            }

            return;
        }
    }

    if (n < SG_REGISTRY_DATA + 2 * SG_PLAN_CHECK_PAGE) {
        sg_plan_check_end(true);

    } else {
        sg_plan_check_ask(sg_plan_check_text(n - 2));
    }
}


static void
sg_plan_check_read(sg_waiter_t *waiter)
{
    if (sg_plan_check_has_failed()) {
        return;
    }

    json_decref(sg_check.page);
    sg_check.page = json_incref(sg_check.call.result);
    sg_check.at = SG_REGISTRY_DATA;

    sg_plan_check_go_on();
}


static void
sg_plan_check_ask(sg_str_t after)
{
    sg_check.call.waiter.wake = sg_plan_check_read;

    if (sg_registry_call(&sg_check.call, "list_workspaces", after,
                         json_pack("[i]", SG_PLAN_CHECK_PAGE))
        != NGX_AGAIN)
    {
        sg_plan_check_end(false);
    }
}


static bool
sg_plan_check_is_due(void)
{
    uint64_t pause = SG_PLAN_CHECK_SHORT_PAUSE;

    if (sg_check.complete && sg_check.found.count == 0) {
        pause = SG_PLAN_CHECK_PAUSE;
    }

    if (sg_check.complete) {
        pause = ngx_max(pause,
                        SG_PLAN_CHECK_REST * (sg_check.ended - sg_check.began));
    }

    return sg_now() >= sg_check.ended + pause;
}


void
sg_plan_check_run(void)
{
    if (ngx_worker != 0 || ngx_exiting || sg_check.running
        || !sg_plan_check_is_due())
    {
        return;
    }

    ngx_memzero(&sg_check.found, sizeof(sg_planless_t));
    sg_check.hidden = 0;
    sg_check.running = true;
    sg_check.began = sg_now();

    sg_plan_check_ask(sg_literal(""));
}


sg_planless_t
sg_plan_check_result(void)
{
    sg_planless_t result = { 0 };

    if (sg_node.conf->registry) {
        sg_zone_lock(sg_node.zone);
        result = sg_node.zone->planless;
        sg_zone_unlock(sg_node.zone);
    }

    return result;
}


size_t
sg_plan_check_hidden(void)
{
    return sg_node.zone->hidden;
}
