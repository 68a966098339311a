#include "store/events/sg_visits.h"

#include "nginx_hooks/sg_debug.h"
#include "store/events/sg_events.h"
#include "store/history/sg_history.h"
#include "store/jobs/sg_tasks.h"

#include <sg_scripts.h>


#define SG_VISIT_KEYS SG_HISTORY_KEY_NAMES " credits reservations events outbox"

/* The position of the outbox in visit.lua's reply. */
#define SG_VISIT_OUTBOX 2

/*
 * A worker's visits, waiting and running.  Repeats may take half of them.  The
 * sweep makes up for any more.
 */
#define SG_MAX_VISITS 1024

/* So many begin in one tick, so that scrapes do not wait behind them. */
#define SG_VISITS_AT_ONCE 32

/*
 * In ms: the delay of a visit; the longest, up to which it doubles while
 * reservations are open; and how long a node remembers an announced level.
 */
#define SG_VISIT_DELAY     1000
#define SG_MAX_VISIT_DELAY 16000
#define SG_LEVEL_MEMORY    300000


typedef struct {
    sg_store_call_t call;
    sg_search_t     search;
    json_t         *found; /* the reply of visit.lua */

    int64_t   refused_cost;
    sg_name_t hint; /* the node's entry for the verdict that asked for it */
    int64_t   hinted_level;

    /* These two are from the sweep. */
    int64_t       first_day;
    sg_visited_pt visited;

    ngx_queue_t queue;
    uint64_t    due;
    uint64_t    delay;
    u_char      id[SG_ID_MAX + 1];
} sg_visit_t;


#define sg_visit_of(waiter) sg_container(waiter, sg_visit_t, call.waiter)


static sg_script_t sg_visit_script = { SG_SCRIPT_VISIT };

static ngx_queue_t sg_waiting_visits = { &sg_waiting_visits,
                                         &sg_waiting_visits };
static size_t      sg_nvisits;


_Static_assert(SG_UNMETERED_CREDITS == SG_MAX_BALANCE, "visit.lua needs it");


static sg_visit_t *
sg_visit_create(sg_str_t workspace)
{
    sg_visit_t *visit = ngx_calloc(sizeof(sg_visit_t), ngx_cycle->log);

    if (visit) {
        visit->search.waiter = &visit->call.waiter;
        (void) sg_put(visit->id, workspace);
        sg_nvisits++;
    }

    return visit;
}


static void
sg_visit_free(sg_visit_t *visit)
{
    sg_store_call_end(&visit->call);
    sg_search_end(&visit->search);
    json_decref(visit->found);
    ngx_free(visit);
    sg_nvisits--;
}


/* Returns the workspace's waiting visit, due within the delay; or NULL. */
static sg_visit_t *
sg_visit_schedule(sg_str_t workspace, uint64_t delay)
{
    sg_visit_t  *visit;
    ngx_queue_t *q;

    for (q = ngx_queue_head(&sg_waiting_visits);
         q != ngx_queue_sentinel(&sg_waiting_visits); q = ngx_queue_next(q))
    {
        visit = sg_container(q, sg_visit_t, queue);

        if (sg_str_eq(sg_cstr((char *) visit->id), workspace)) {
            visit->delay = ngx_min(visit->delay, delay);
            visit->due = ngx_min(visit->due, sg_now() + delay);
            return visit;
        }
    }

    visit = sg_nvisits < SG_MAX_VISITS ? sg_visit_create(workspace) : NULL;

    if (visit == NULL) {
        sg_visits_note_loss();
        return NULL;
    }

    visit->delay = delay;
    visit->due = sg_now() + delay;
    ngx_queue_insert_tail(&sg_waiting_visits, &visit->queue);

    return visit;
}


/* Returns false if the workspace cannot be visited again. */
static bool
sg_visit_repeat(const sg_visit_t *visit)
{
    sg_visit_t *next = NULL;

    if (sg_nvisits < SG_MAX_VISITS / 2) {
        next = sg_visit_schedule(sg_cstr((char *) visit->id),
                                 ngx_min(2 * visit->delay, SG_MAX_VISIT_DELAY));
    }

    if (next) {
        next->refused_cost = ngx_max(next->refused_cost, visit->refused_cost);
        next->first_day = ngx_max(next->first_day, visit->first_day);
    }

    return next != NULL;
}


static void
sg_visit_end(sg_visit_t *visit, bool complete)
{
    sg_visited_pt visited = visit->visited;

    sg_debug(ngx_cycle->log, "visit of %s: complete:%d", visit->id, complete);

    if (!complete && !sg_visit_repeat(visit)) {
        sg_visits_note_loss();
    }

    sg_visit_free(visit);

    if (visited) {
        visited();
    }
}


static void
sg_visit_await(sg_visit_t *visit, ngx_int_t rc, void (*wake)(sg_waiter_t *))
{
    if (rc == NGX_AGAIN) {
        visit->call.waiter.wake = wake;

    } else {
        sg_visit_end(visit, false);
    }
}


static void
sg_visit_acknowledged(sg_waiter_t *waiter)
{
    sg_visit_t *visit = sg_visit_of(waiter);

    sg_visit_end(visit, visit->call.result && !sg_number_at(visit->found, 0));
}


static void
sg_visit_added(sg_waiter_t *waiter)
{
    size_t           i;
    json_t          *args;
    sg_visit_t      *visit = sg_visit_of(waiter);
    sg_store_call_t *call = &visit->call;
    sg_str_t         id = visit->search.workspace->id;

    if (call->result == NULL || sg_result_number(call, 0) != SG_TASKS_DONE) {
        sg_visit_end(visit, false);
        return;
    }

    sg_events_count(id, sg_result_number(call, 1), sg_result_number(call, 2));

    args = json_pack("[s]", "sent");

    for (i = SG_VISIT_OUTBOX; i < json_array_size(visit->found); i++) {
        (void) json_array_append(args, json_array_get(visit->found, i));
    }

    sg_visit_await(
        visit, sg_history_send(call, &sg_visit_script, id, SG_VISIT_KEYS, args),
        sg_visit_acknowledged);
}


/* The arguments for tasks.lua, or NULL. */
static json_t *
sg_visit_tasks(sg_visit_t *visit)
{
    size_t     i;
    json_t    *event, *args = json_pack("[s]", "announce");
    sg_error_t error;

    for (i = SG_VISIT_OUTBOX; args && i < json_array_size(visit->found); i++) {
        event = sg_json_parse(sg_json_text(json_array_get(visit->found, i)),
                              &error);

        if (!sg_events_append(args, visit->search.workspace, event)) {
            json_decref(args);
            args = NULL;
        }

        json_decref(event);
    }

    return args;
}


static void
sg_visit_remember_level(sg_visit_t *visit)
{
    uint64_t now = sg_zone_lock_now(sg_node.zone);

    (void) sg_table_put(&sg_node.zone->callers, visit->hint,
                        (sg_window_t){ 1, now + SG_LEVEL_MEMORY }, now);

    sg_zone_unlock(sg_node.zone);
}


static void
sg_visit_derived(sg_waiter_t *waiter)
{
    sg_visit_t *visit = sg_visit_of(waiter);

    visit->found = json_incref(visit->call.result);

    if (visit->hinted_level
        && sg_number_at(visit->found, 1) >= visit->hinted_level) {
        sg_visit_remember_level(visit);
    }

    if (json_array_size(visit->found) <= SG_VISIT_OUTBOX) {
        sg_visit_end(visit, visit->found && !sg_number_at(visit->found, 0));
        return;
    }

    sg_visit_await(visit, sg_tasks_send(&visit->call, sg_visit_tasks(visit)),
                   sg_visit_added);
}


static ngx_int_t
sg_visit_derive(sg_visit_t *visit)
{
    const sg_workspace_t *workspace = visit->search.workspace;

    visit->call.waiter.wake = sg_visit_derived;

    return sg_history_send(
        &visit->call, &sg_visit_script, workspace->id, SG_VISIT_KEYS,
        json_pack(
            "[sIIIII]", "visit", (json_int_t) sg_monthly_credits(workspace),
            (json_int_t) workspace->limits.overage_credits,
            (json_int_t) workspace->billing_day,
            (json_int_t) visit->refused_cost, (json_int_t) visit->first_day));
}


static void
sg_visit_searched(sg_waiter_t *waiter)
{
    sg_visit_t  *visit = sg_visit_of(waiter);
    sg_search_t *search = &visit->search;

    if (search->workspace == NULL || !sg_events_are_wanted(search->workspace)) {
        sg_visit_end(visit, search->outcome != SG_SEARCH_NO_ANSWER);

    } else if (sg_visit_derive(visit) != NGX_AGAIN) {
        sg_visit_end(visit, false);
    }
}


void
sg_visits_run(void)
{
    size_t       begun = 0;
    uint64_t     now = sg_now();
    sg_visit_t  *visit;
    ngx_queue_t *q = ngx_queue_head(&sg_waiting_visits);

    while (q != ngx_queue_sentinel(&sg_waiting_visits)
           && begun < SG_VISITS_AT_ONCE) {
        visit = sg_container(q, sg_visit_t, queue);
        q = ngx_queue_next(q);

        if (visit->due > now) {
            continue;
        }

        begun++;
        ngx_queue_remove(&visit->queue);
        visit->call.waiter.wake = sg_visit_searched;

        if (sg_directory_find_workspace(&visit->search,
                                        sg_cstr((char *) visit->id), NULL)
            != NGX_AGAIN)
        {
            sg_visit_searched(&visit->call.waiter);
        }
    }
}


bool
sg_visit_fully(const sg_workspace_t *workspace, sg_account_t *account,
               int64_t first_day, sg_visited_pt visited)
{
    sg_visit_t *visit = sg_visit_create(workspace->id);

    if (visit == NULL) {
        return false;
    }

    visit->search.workspace = workspace;
    visit->search.account = account ? sg_account_retain(account) : NULL;
    visit->first_day = first_day;
    visit->delay = SG_VISIT_DELAY / 2;
    visit->visited = visited;

    if (sg_visit_derive(visit) != NGX_AGAIN) {
        sg_visit_free(visit);
        return false;
    }

    return true;
}


void
sg_visits_ask(const sg_workspace_t *workspace, int64_t refused_cost)
{
    sg_visit_t *visit = NULL;

    if (sg_events_are_wanted(workspace) && sg_is_metered(workspace)) {
        visit = sg_visit_schedule(workspace->id, SG_VISIT_DELAY);
    }

    if (visit) {
        visit->refused_cost = ngx_max(visit->refused_cost, refused_cost);
    }
}


/* The level that the credits reach if every reservation is charged. */
static int64_t
sg_verdict_level(const sg_workspace_t *workspace, const sg_verdict_t *verdict,
                 int64_t excess, bool refused)
{
    int64_t limit = workspace->limits.monthly_credits + verdict->added;
    int64_t total = limit + workspace->limits.overage_credits;
    int64_t taken = total - verdict->credits + excess;

    if (taken >= total || (refused && taken * 100 >= total * SG_LOW_PERCENT)) {
        return taken ? SG_CREDITS_GONE : SG_CREDITS_FINE;
    }

    return limit && taken * 100 >= limit * SG_LOW_PERCENT ? SG_CREDITS_LOW
                                                          : SG_CREDITS_FINE;
}


/* Returns true unless the node has the hint already, and notes it. */
static bool
sg_hint_is_new(sg_name_t hint)
{
    uint64_t now = sg_zone_lock_now(sg_node.zone);
    bool is_new = sg_table_get(&sg_node.zone->callers, hint, now).expires == 0;

    /* It expires before the visit, so that sees all that it has kept back. */

    if (is_new) {
        (void) sg_table_put(&sg_node.zone->callers, hint,
                            (sg_window_t){ 1, now + SG_VISIT_DELAY }, now);
    }

    sg_zone_unlock(sg_node.zone);

    return is_new;
}


void
sg_visits_note_verdict(const sg_claim_t *claim, const sg_verdict_t *verdict,
                       int64_t excess)
{
    bool                  refused;
    int64_t               level, facts[5];
    sg_name_t             hint;
    sg_visit_t           *visit;
    const sg_workspace_t *workspace = claim->key->workspace;

    if (!sg_events_are_wanted(workspace) || !sg_is_metered(workspace)
        || verdict->credits == SG_UNKNOWN)
    {
        return;
    }

    refused = verdict->code == SG_CREDITS_EXHAUSTED && !verdict->over_ceiling;
    level = sg_verdict_level(workspace, verdict, excess, refused);

    if (level == SG_CREDITS_FINE) {
        return;
    }

    /* After a top-up or in a new period, the same level has another name. */

    facts[0] = level;
    facts[1] = refused;
    facts[2] = verdict->resets_at;
    facts[3] = workspace->limits.monthly_credits + verdict->added;
    facts[4] = workspace->limits.overage_credits;

    hint = (sg_name_t){ workspace->fingerprint,
                        sg_fingerprint(0, sg_str(facts, sizeof(facts))) };

    visit = sg_hint_is_new(hint)
                ? sg_visit_schedule(workspace->id, SG_VISIT_DELAY)
                : NULL;

    if (visit) {
        visit->hint = hint;
        visit->hinted_level = level;
        visit->refused_cost = refused ? claim->cost : visit->refused_cost;
    }
}
