#include "api/admin/sg_admin_work.h"

#include "api/admin/sg_admin_events.h"
#include "api/jobs/sg_webhook_secret.h"
#include "api/jobs/sg_quota.h"
#include "api/sg_reply.h"
#include "store/history/sg_history.h"
#include "store/jobs/sg_batch_heartbeat.h"
#include "store/jobs/sg_job_reservations.h"
#include "store/jobs/sg_spool_space.h"
#include "store/jobs/sg_tasks.h"
#include "store/sg_counters.h"


#define SG_TASK_LEASE_LOST "The turn has ended."
#define SG_NO_JOB_ROUTE    "This gate has no route for jobs, and no events."

/* From 2 on, a gate renews leases in bulk and wakes deliveries that sleep. */
#define SG_WORK_PROTOCOL 2

#define SG_MAX_CODE_LEN  40
#define SG_RUNNER_ID_LEN 16
#define SG_MAX_RENEWED   1000 /* task leases in one request */


ngx_int_t
sg_admin_work_claim(sg_api_t *api)
{
    int64_t      max_tasks = 0;
    sg_reader_t *reader = &api->loader.reader;

    if (!sg_reader_object(reader, api->body, "most")
        || !sg_reader_integer(reader, api->body, "most", 0,
                              SG_MAX_CLAIMED_TASKS, &max_tasks))
    {
        return sg_api_invalid(api);
    }

    if (!api->conf->jobs && !api->conf->events.possible) {
        return sg_api_fail(api, SG_STATE_CONFLICT, SG_NO_JOB_ROUTE);
    }

    return sg_tasks_claim(sg_api_store_call(api), max_tasks,
                          sg_task_lease_ttl(api->conf), api->conf->batches);
}


ngx_int_t
sg_admin_work_claimed(sg_api_t *api)
{
    size_t   i;
    json_t  *lease, *leases;
    sg_str_t cause = sg_api_text(api, 1);

    if (sg_api_number(api, 0) == SG_TASKS_FAILING) {
        return sg_api_fail(api, SG_GATE_UNAVAILABLE, SG_CLAIMS_FAIL "%V",
                           &cause);
    }

    leases = json_array();

    for (i = 3; i < sg_api_result_count(api); i += 3) {
        lease = json_pack("{so so*}", "task",
                          sg_task_parse(sg_api_text(api, i)), "batch",
                          sg_task_parse(sg_api_text(api, i + 1)));
        (void) json_object_update_new(
            lease, sg_webhook_secrets_for_runner(sg_api_text(api, i + 2)));
        sg_admin_event_address(api, lease);
        (void) json_array_append_new(leases, lease);
    }

    return sg_api_reply(api, NGX_HTTP_OK,
                        json_pack("{so sI si sI so*}", "turns", leases,
                                  "ttl_ms",
                                  (json_int_t) sg_task_lease_ttl(api->conf),
                                  "protocol", SG_WORK_PROTOCOL, "runners",
                                  (json_int_t) sg_api_number(api, 1), "recover",
                                  sg_api_number(api, 2) ? json_true() : NULL));
}


/* Whether it is a number as Redis writes it, and so fits its 64 bits. */
static bool
sg_is_entry_part(const char *text, size_t len)
{
    return len >= 1 && len <= 18 && (text[0] != '0' || len == 1);
}


/* Whether it is the id of a stream's entry: two numbers and a hyphen. */
static bool
sg_is_entry(json_t *value)
{
    size_t      first, second;
    const char *text = json_string_value(value);

    first = text ? strspn(text, "0123456789") : 0;

    if (!sg_is_entry_part(text, first) || text[first] != '-') {
        return false;
    }

    second = strspn(text + first + 1, "0123456789");

    return sg_is_entry_part(text + first + 1, second)
           && first + 1 + second == json_string_length(value);
}


static bool
sg_renewal_check(sg_reader_t *reader, json_t *body)
{
    size_t   i;
    json_t  *entry, *entries = sg_reader_get(body, "entries");
    sg_str_t runner = sg_literal("");

    if (!sg_reader_object(reader, body, "runner entries")
        || !sg_reader_string(reader, body, "runner", &runner))
    {
        return false;
    }

    if (runner.len != SG_RUNNER_ID_LEN
        || strspn(sg_task_text(body, "runner"), "0123456789abcdef")
               != runner.len)
    {
        return sg_reader_fail(reader, "runner",
                              "must be %d hexadecimal digits in lower case",
                              SG_RUNNER_ID_LEN);
    }

    if (!json_is_array(entries) || json_array_size(entries) > SG_MAX_RENEWED) {
        return sg_reader_fail(reader, "entries", "must be a list of %d at most",
                              SG_MAX_RENEWED);
    }

    json_array_foreach(entries, i, entry)
    {
        if (!sg_is_entry(entry)) {
            (void) sg_reader_enter(reader, "entries");
            (void) sg_reader_enter_index(reader, i);
            return sg_reader_fail(reader, NULL, "must be the entry of a task");
        }
    }

    return true;
}


ngx_int_t
sg_admin_work_renew(sg_api_t *api)
{
    json_t *args;

    if (!sg_renewal_check(&api->loader.reader, api->body)) {
        return sg_api_invalid(api);
    }

    if (!api->conf->jobs && !api->conf->events.possible) {
        return sg_api_fail(api, SG_STATE_CONFLICT, SG_NO_JOB_ROUTE);
    }

    args = json_pack("[sOI]", "renew", sg_reader_get(api->body, "runner"),
                     (json_int_t) sg_task_lease_ttl(api->conf));

    if (json_array_extend(args, sg_reader_get(api->body, "entries")) != 0) {
        json_decref(args);
        return NGX_ERROR;
    }

    return sg_work_send(sg_api_store_call(api), args);
}


ngx_int_t
sg_admin_work_renewed(sg_api_t *api)
{
    json_t *entries = api->store_call.result;

    (void) json_array_remove(entries, 0);

    return sg_api_reply(api, NGX_HTTP_OK, json_pack("{sO}", "report", entries));
}


ngx_int_t
sg_admin_report_check(sg_api_t *api)
{
    int64_t      lease_number = 0, n;
    sg_str_t     end = sg_literal("ready");
    sg_reader_t *reader = &api->loader.reader;

    if (!sg_reader_object(reader, api->body, "turn state again_ms end charge")
        || !sg_reader_integer(reader, api->body, "turn", 1, INT64_MAX,
                              &lease_number)
        || !sg_reader_integer(reader, api->body, "again_ms", 0, SG_MAX_TIME, &n)
        || !sg_reader_integer(reader, api->body, "charge", 0, SG_MAX_BALANCE,
                              &n)
        || !sg_reader_string(reader, api->body, "end", &end)
        || !(sg_str_among(end, "ready failed")
             || sg_reader_fail(reader, "end", "must be ready or failed"))
        || !(json_is_object(sg_reader_get(api->body, "state"))
             || sg_reader_fail(reader, "state", "must be an object")))
    {
        return sg_api_invalid(api);
    }

    if (!sg_task_replace(&api->task, sg_api_text(api, 1))
        || sg_task_number(api->task, "turn") != lease_number)
    {
        return sg_api_fail(api, SG_STATE_CONFLICT, SG_TASK_LEASE_LOST);
    }

    api->search = sg_search_create(api->r->pool, &api->store_call.waiter);

    if (api->search == NULL) {
        return NGX_ERROR;
    }

    if (!sg_task_is(api->task, "kind", "batch")
        && !sg_admin_report_ends_job(api)) {
        return NGX_OK;
    }

    return sg_directory_find_workspace(
        api->search, sg_cstr(sg_task_text(api->task, "workspace")), NULL);
}


static bool
sg_report_ends_backend_job(sg_api_t *api)
{
    return sg_task_is(api->task, "kind", "watch")
           && sg_reader_get(api->body, "end")
           && !sg_task_is(api->task, "workspace", SG_DELETED_WORKSPACE);
}


/*
 * Whether it is a batch's report, and the workspace is not known to be deleted.
 * One that could not be looked up or does not load still has its credits, and
 * the refunds of this report would be lost for good.
 */
static bool
sg_report_has_heartbeat(sg_api_t *api)
{
    return sg_task_is(api->task, "kind", "batch")
           && (api->search->workspace
               || api->search->outcome != SG_SEARCH_DONE);
}


/* What a backend's job is charged at its end. */
static int64_t
sg_report_charge(sg_api_t *api)
{
    int64_t charge = sg_task_number(api->body, "charge");

    /* It never ran, which the runner may not have known when it began. */

    if (sg_task_flag(api->task, "cancelled")) {
        return 0;
    }

    if (sg_task_get(api->task, "spec.max_cost")) {
        return ngx_min(charge, sg_task_number(api->task, "spec.max_cost"));
    }

    return charge;
}


ngx_int_t
sg_admin_report_settle(sg_api_t *api)
{
    /* Its event would lack metadata and webhook.  The runner reports again. */

    if (sg_admin_report_ends_job(api)
        && api->search->outcome == SG_SEARCH_NO_ANSWER)
    {
        return sg_api_fail(api, SG_GATE_UNAVAILABLE, "Redis does not answer.");
    }

    if (sg_report_has_heartbeat(api)) {
        return sg_batch_heartbeat(sg_api_store_call(api),
                                  api->search->workspace, api->task,
                                  sg_reader_get(api->body, "state"),
                                  sg_task_is(api->body, "end", "failed"));
    }

    if (!sg_report_ends_backend_job(api)) {
        return NGX_OK;
    }

    return sg_job_reservation_settle(sg_api_store_call(api), api->task,
                                     sg_report_charge(api),
                                     sg_task_is(api->body, "end", "failed"));
}


/*
 * The code of what a batch waits for, or NULL if it does not.  It becomes a
 * word of a Redis member and a metric's label, so only a plain one is taken.
 */
static const char *
sg_report_wait_code(json_t *state)
{
    const char *code = sg_task_text(state, "waits_for.code");
    size_t      len = strspn(code, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_");

    if (sg_task_number(state, "waiting") == 0) {
        return NULL;
    }

    return len && len <= SG_MAX_CODE_LEN && code[len] == '\0' ? code
                                                              : "UNKNOWN";
}


/* The slots that a batch could use.  It says so if its sites allow few. */
static int64_t
sg_report_wants(json_t *batch, json_t *state)
{
    if (json_is_integer(json_object_get(state, "wants"))) {
        return sg_task_number(state, "wants");
    }

    return sg_task_number(batch, "spec.inputs") - sg_task_number(state, "done");
}


/*
 * What work.lua needs to know of a report.  A batch whose workspace is not found
 * has no "slots".  It is then given one, so that the runner sends a scrape and
 * learns from the refusal that the workspace is gone.
 */
static json_t *
sg_report_facts(sg_api_t *api)
{
    json_t               *state = sg_reader_get(api->body, "state");
    const sg_workspace_t *workspace = api->search->workspace;

    if (sg_task_is(api->task, "kind", "batch")) {
        /* clang-format off */
        return json_pack("{sI sI sI ss* so* so* sI}",
            "wants", (json_int_t) sg_report_wants(api->task, state),
            "records", (json_int_t) sg_task_number(state, "records"),
            "errors", (json_int_t) sg_task_number(state, "errors"),
            "waits", sg_report_wait_code(state),
            "slots", workspace ? json_integer(workspace->limits.concurrency)
                               : NULL,
            "quota", workspace ? json_integer(workspace->limits.storage_bytes)
                               : NULL,
            "free", (json_int_t) sg_spool_space_free(
                        api->conf, sg_task_text(api->task, "spec.spool")));
        /* clang-format on */
    }

    /* After a failure, a delivery waits for its receiver and not its batch. */

    if (sg_task_number(state, "wake_at") > 0
        && sg_task_number(state, "failures") == 0)
    {
        return json_pack(
            "{sI sb}", "wake_at", (json_int_t) sg_task_number(state, "wake_at"),
            "include_errors", sg_task_flag(api->task, "spec.include_errors"));
    }

    return json_object();
}


ngx_int_t
sg_admin_report_store(sg_api_t *api)
{
    json_t *args, *outcome = sg_reader_get(api->body, "end");

    if (sg_report_has_heartbeat(api) && sg_api_number(api, 0)) {
        sg_api_log(
            api, NGX_LOG_NOTICE,
            "scrapegate: %s got back %L for inputs of job %V that have no outcome",
            sg_task_text(api->task, "workspace"),
            (int64_t) sg_api_number(api, 0), &api->id);
    }

    if (sg_report_ends_backend_job(api) && sg_api_number(api, 0)) {
        sg_count(credits, sg_api_number(api, 0));
        sg_api_log(
            api, NGX_LOG_NOTICE, "scrapegate: %s was charged %L for job %s",
            sg_task_text(api->task, "workspace"),
            (int64_t) sg_api_number(api, 0), sg_task_text(api->task, "name"));
    }

    if (api->conf->history.days
        && (sg_report_ends_backend_job(api)
            || (sg_report_has_heartbeat(api) && sg_api_number(api, 0))))
    {
        sg_history_summarize(sg_cstr(sg_task_text(api->task, "workspace")));
    }

    outcome = outcome ? outcome : sg_reader_get(api->body, "again_ms");

    args = json_pack(
        "[ss%Iooo]", "report", sg_packed(api->id),
        (json_int_t) sg_task_number(api->task, "turn"),
        sg_task_serialize(json_incref(sg_reader_get(api->body, "state"))),
        outcome ? json_incref(outcome) : json_string(""),
        sg_task_serialize(sg_report_facts(api)));

    if (!sg_admin_report_add_event(api, args, sg_report_charge(api))) {
        json_decref(args);
        return NGX_ERROR;
    }

    return sg_work_send(sg_api_store_call(api), args);
}


ngx_int_t
sg_admin_report_stored(sg_api_t *api)
{
    if (sg_api_number(api, 0) != SG_TASKS_DONE) {
        return sg_api_fail(api, SG_STATE_CONFLICT, SG_TASK_LEASE_LOST);
    }

    /* That of a deleted workspace is cancelled, and has not failed. */

    if (sg_task_is(api->task, "kind", "deliver")
        && sg_task_is(api->body, "end", "failed")
        && !sg_task_flag(api->task, "cancelled"))
    {
        sg_count(failed_deliveries, 1);
    }

    sg_admin_report_count_events(api);

    return sg_api_reply(
        api, NGX_HTTP_OK,
        json_pack("{sI sb sb so*}", "slots", (json_int_t) sg_api_number(api, 1),
                  "cancelled", sg_api_number(api, 2) != 0, "yield",
                  sg_api_number(api, 3) != 0, "waiting",
                  sg_quota_waiting(sg_api_number(api, 4))));
}
