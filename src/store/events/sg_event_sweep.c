#include "store/events/sg_event_sweep.h"

#include "store/accounts/sg_next_plan.h"
#include "store/accounts/sg_registry.h"
#include "store/events/sg_events.h"
#include "store/events/sg_visits.h"
#include "store/jobs/sg_tasks.h"

#include <sg_scripts.h>


#define SG_SWEEP_PAGE    50   /* workspaces */
#define SG_SWEEP_AT_ONCE 10   /* visits */
#define SG_SWEEP_RETRY   1000 /* ms */

/* A cursor is one of these, and then the last id that was passed. */
#define SG_IN_FILE     'f'
#define SG_IN_REGISTRY 'r'


static void sg_sweep_visit_more(void);


static sg_script_t sg_sweep_script = { SG_SCRIPT_EVENT_SWEEP };

static struct {
    sg_store_call_t call;
    bool            busy;
    uint64_t        due;
    int64_t         first_day;

    /* The page is a part of the file's "by_id", or the result of "call". */
    bool   in_file;
    size_t first;
    size_t size;
    size_t passed;
    size_t visiting;

    /* The cursor after the page; empty if that has been reported. */
    u_char reached[SG_ID_MAX + 2];
} sg_sweep;


static void
sg_sweep_rest(uint64_t ms)
{
    sg_store_call_end(&sg_sweep.call);
    sg_sweep.busy = false;
    sg_sweep.due = sg_now() + ms;
}


static void
sg_sweep_visited(void)
{
    sg_sweep.visiting--;

    sg_sweep_visit_more();
}


static void
sg_sweep_visit(const sg_workspace_t *workspace, sg_account_t *account)
{
    if (!sg_events_are_wanted(workspace)) {
        return;
    }

    if (workspace->next_plan && sg_next_plan_has_begun(workspace)) {
        workspace = &workspace->next_plan->workspace;
    }

    if (sg_visit_fully(workspace, account, sg_sweep.first_day,
                       sg_sweep_visited)) {
        sg_sweep.visiting++;

    } else {
        sg_visits_note_loss();
    }
}


/* This passes the cache by, from which a sweep would push the busy accounts. */
static void
sg_sweep_visit_listed(sg_str_t id, sg_str_t fields)
{
    json_t       *text;
    sg_account_t *account;

    if (sg_accounts_workspace(sg_node.conf->accounts, id)) {
        return;
    }

    text = json_pack("s%++%", sg_packed(id), "\n", sg_packed(fields));
    account = text ? sg_account_parse(&(sg_account_id_t){ .is_key = 0 },
                                      sg_json_text(text))
                   : NULL;

    if (account && account->usable) {
        sg_sweep_visit(&account->workspace, account);
    }

    sg_account_release(account);
    json_decref(text);
}


static void
sg_sweep_visit_more(void)
{
    size_t i;

    while (sg_sweep.passed < sg_sweep.size
           && sg_sweep.visiting < SG_SWEEP_AT_ONCE) {
        i = sg_sweep.passed++;

        if (sg_sweep.in_file) {
            sg_sweep_visit(sg_node.conf->accounts->by_id[sg_sweep.first + i],
                           NULL);

        } else {
            i = SG_REGISTRY_DATA + 2 * i;
            sg_sweep_visit_listed(sg_result_text(&sg_sweep.call, i),
                                  sg_result_text(&sg_sweep.call, i + 1));
        }
    }

    if (sg_sweep.visiting == 0) {
        sg_sweep_rest(0);
    }
}


static void
sg_sweep_begin_page(int part, size_t size, sg_str_t last)
{
    sg_sweep.in_file = part == SG_IN_FILE;
    sg_sweep.size = size;
    sg_sweep.passed = 0;

    if (size == SG_SWEEP_PAGE) {
        last.len = ngx_min(last.len, SG_ID_MAX);
        ngx_sprintf(sg_sweep.reached, "%c%V%Z", part, &last);

    } else if (sg_sweep.in_file && sg_node.conf->registry) {
        ngx_sprintf(sg_sweep.reached, "%c%Z", SG_IN_REGISTRY);

    } else {
        ngx_sprintf(sg_sweep.reached, SG_SWEEP_END "%Z");
    }

    sg_sweep_visit_more();
}


static void
sg_sweep_listed(sg_waiter_t *waiter)
{
    size_t n = json_array_size(sg_sweep.call.result);

    if (n < SG_REGISTRY_DATA) {
        sg_sweep_rest(SG_SWEEP_RETRY);
        return;
    }

    sg_sweep_begin_page(SG_IN_REGISTRY, (n - SG_REGISTRY_DATA) / 2,
                        sg_result_text(&sg_sweep.call, n - 2));
}


static void
sg_sweep_read_file(sg_str_t after)
{
    size_t         size;
    sg_accounts_t *file = sg_node.conf->accounts;

    sg_sweep.first = sg_accounts_after(file, after);
    size = ngx_min(file->nworkspaces - sg_sweep.first, SG_SWEEP_PAGE);

    sg_sweep_begin_page(SG_IN_FILE, size,
                        size ? file->by_id[sg_sweep.first + size - 1]->id
                             : after);
}


static void
sg_sweep_answered(sg_waiter_t *waiter)
{
    sg_store_call_t *call = &sg_sweep.call;
    sg_str_t         cursor = sg_result_text(call, 1);

    /* The script may not have run, and so may lack a request for a sweep. */

    if (call->result == NULL) {
        sg_visits_note_loss();
        sg_sweep_rest(SG_SWEEP_RETRY);
        return;
    }

    sg_sweep.reached[0] = '\0';

    if (sg_result_number(call, 0) || ngx_exiting) {
        sg_sweep_rest(sg_result_number(call, 0));
        return;
    }

    sg_sweep.first_day = sg_result_number(call, 2);

    if (cursor.len == 0) {
        sg_sweep_read_file(cursor);
        return;
    }

    if (cursor.data[0] == SG_IN_FILE) {
        sg_sweep_read_file(sg_str(cursor.data + 1, cursor.len - 1));
        return;
    }

    call->waiter.wake = sg_sweep_listed;

    if (sg_registry_call(call, "list_workspaces",
                         sg_str(cursor.data + 1, cursor.len - 1),
                         json_pack("[i]", SG_SWEEP_PAGE))
        != NGX_AGAIN)
    {
        sg_sweep_rest(SG_SWEEP_RETRY);
    }
}


void
sg_event_sweep_run(void)
{
    json_t *args;
    u_char  name[2 * NGX_INT64_LEN + 2];

    if (ngx_worker != 0 || ngx_exiting || sg_sweep.busy
        || sg_now() < sg_sweep.due) {
        return;
    }

    ngx_sprintf(name, "%016xL-%P%Z", sg_node.zone->id, ngx_pid);

    args = json_pack("[siisI]", name, sg_node.conf->events.url.len != 0,
                     (int) ngx_atomic_cmp_set(&sg_node.zone->visits_lost, 1, 0),
                     sg_sweep.reached, (json_int_t) sg_sweep.size);

    sg_sweep.call.waiter.wake = sg_sweep_answered;
    sg_sweep.busy = true;

    if (sg_store_call_send(&sg_sweep.call, &sg_sweep_script, SG_TASKS_TAG,
                           "events", args)
        != NGX_AGAIN)
    {
        sg_sweep_answered(&sg_sweep.call.waiter);
    }
}
