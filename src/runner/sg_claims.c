#include "runner/sg_claims.h"

#include "os/sg_clock.h"
#include "runner/batch/sg_batch.h"
#include "runner/delivery/sg_deliver.h"
#include "runner/sg_heartbeat.h"
#include "runner/sg_remove.h"
#include "runner/sg_spool_scan.h"
#include "runner/sg_watch.h"
#include "runner/task/sg_task_lease.h"


/* A gate of 0.1.0 renews leases one by one, so fewer are taken from it. */
#define SG_MAX_LEASES          16384
#define SG_MAX_LEASES_OLD_GATE 512

/* All in ms. */
#define SG_CLAIM_TIMEOUT       10000
#define SG_CLAIM_INTERVAL      200
#define SG_CLAIM_AFTER_END     10
#define SG_CLAIM_INTERVAL_BUSY 1000
#define SG_CLAIM_RETRY         1000
#define SG_YIELD_INTERVAL      2000
#define SG_UNKNOWN_KIND_DELAY  60000


static void sg_claims_ask(void *data);
static void sg_unknown_begin(void *data);

static const sg_task_kind_t *const sg_task_kinds[] = {
    &sg_batch_kind, &sg_deliver_kind, &sg_event_kind,
    &sg_watch_kind, &sg_remove_kind,
};

static const sg_task_kind_t sg_unknown_kind = {
    .size = sizeof(sg_task_lease_t),
    .begin = sg_unknown_begin,
};

static sg_timer_t     sg_claim_timer = { .handler = sg_claims_ask };
static sg_gate_call_t sg_claim_call;
static uint64_t       sg_claim_sent, sg_last_yield;
static bool           sg_claim_has_failed;


static void
sg_unknown_begin(void *data)
{
    sg_task_lease_t *lease = data;

    sg_task_log(lease, "%s", "this kind of task needs a newer runner");
    sg_task_lease_again(lease, SG_UNKNOWN_KIND_DELAY);
}


static const sg_task_kind_t *
sg_claim_kind(json_t *claim)
{
    size_t i;

    for (i = 0; i < sg_countof(sg_task_kinds); i++) {
        if (sg_task_is(claim, "task.kind", sg_task_kinds[i]->name)) {
            return sg_task_kinds[i];
        }
    }

    return &sg_unknown_kind;
}


/* Only a wrong token or address is not worth waiting out. */
static sg_exit_e
sg_claim_exit_code(const sg_gate_call_t *call)
{
    bool from_gate = sg_task_get(call->answer, "error.message") != NULL;

    if (from_gate && (call->status == 401 || call->status == 403)) {
        return SG_EXIT_DENIED;
    }

    if ((from_gate && call->status == 400)
        || call->result == CURLE_URL_MALFORMAT
        || call->result == CURLE_UNSUPPORTED_PROTOCOL)
    {
        return SG_EXIT_USAGE;
    }

    return SG_EXIT_OK;
}


static void
sg_claim_failed(const sg_gate_call_t *call)
{
    sg_exit_e code = sg_claim_exit_code(call);

    if (code != SG_EXIT_OK || !sg_claim_has_failed) {
        sg_say("%s", sg_gate_call_error(call));
    }

    if (code != SG_EXIT_OK) {
        sg_runner.exit_code = code;
        sg_task_leases_stop();
    }

    sg_claim_has_failed = true;
    sg_runner.gate_is_up = sg_heartbeat_is_answered();
    sg_timer_set(&sg_claim_timer, sg_jitter(SG_CLAIM_RETRY));
}


static void
sg_claim_note_gate(json_t *answer)
{
    bool    was_up = sg_runner.gate_is_up;
    int64_t ttl = sg_runner.lease_ttl;

    if (sg_claim_has_failed) {
        sg_say("%s answers now", sg_runner.gate.url);
    }

    sg_claim_has_failed = false;
    sg_runner.gate_is_up = true;
    sg_runner.protocol = sg_task_number(answer, "protocol");
    sg_runner.lease_ttl = sg_task_number(answer, "ttl_ms");

    if (!was_up || ttl != sg_runner.lease_ttl) {
        sg_heartbeat_start();
    }

    if (sg_task_flag(answer, "recover")) {
        sg_spool_scan_start();
    }
}


static void
sg_claim_answered(void *data)
{
    size_t  i;
    json_t *claim, *answer = sg_claim_call.answer;
    int64_t delay = SG_CLAIM_INTERVAL;

    if (!sg_gate_call_succeeded(&sg_claim_call)
        || sg_task_number(answer, "ttl_ms") <= 0)
    {
        sg_claim_failed(&sg_claim_call);
        sg_gate_call_free(&sg_claim_call);
        return;
    }

    sg_claim_note_gate(answer);

    json_array_foreach(json_object_get(answer, "turns"), i, claim)
    {
        sg_task_lease_begin(sg_claim_kind(claim), claim, sg_claim_sent);
    }

    /* Runners that have places free should be the first to get new tasks. */

    if (sg_capacity_is_short(&sg_runner.scrapes)
        && sg_task_number(answer, "runners") > 1)
    {
        delay = sg_runner.lease_ttl / 3 < SG_CLAIM_INTERVAL_BUSY
                    ? sg_runner.lease_ttl / 3
                    : SG_CLAIM_INTERVAL_BUSY;
    }

    sg_timer_set_within(&sg_claim_timer, i == SG_MAX_CLAIMED_TASKS ? 0 : delay);
    sg_gate_call_free(&sg_claim_call);
}


/* A full runner lets its oldest tasks go to the end of the stream. */
static void
sg_claims_make_room(void)
{
    int              n = 0;
    sg_list_t       *link;
    sg_task_lease_t *lease;

    if (sg_now() - sg_last_yield < SG_YIELD_INTERVAL) {
        return;
    }

    sg_last_yield = sg_now();

    sg_list_foreach(&sg_task_leases.all, link)
    {
        lease = sg_container(link, sg_task_lease_t, link);

        if (!lease->yield && n++ < SG_MAX_CLAIMED_TASKS) {
            sg_task_lease_yield(lease);
        }
    }
}


/*
 * While leases are in doubt, a claim could take the runner's own tasks from it,
 * and waste their scrapes in flight.  So none is asked for until those have
 * been reported.
 */
static int64_t
sg_claims_wanted(void)
{
    int64_t room = sg_runner.protocol >= 2 ? SG_MAX_LEASES
                                           : SG_MAX_LEASES_OLD_GATE;

    room -= sg_task_leases.count;

    if (room <= 0) {
        sg_claims_make_room();
        return 0;
    }

    if (sg_task_leases_are_in_doubt()) {
        return 0;
    }

    return room < SG_MAX_CLAIMED_TASKS ? room : SG_MAX_CLAIMED_TASKS;
}


static void
sg_claims_ask(void *data)
{
    if (sg_runner.stopping) {
        return;
    }

    if (sg_gate_call_is_busy(&sg_claim_call)) {
        sg_timer_set(&sg_claim_timer, SG_CLAIM_AFTER_END);
        return;
    }

    sg_claim_sent = sg_now();

    sg_gate_call(&sg_claim_call, "POST", "work",
                 json_pack("{sI}", "most", (json_int_t) sg_claims_wanted()),
                 SG_CLAIM_TIMEOUT, sg_claim_answered, NULL);
}


/* The end of a task may have started its deliveries, or the next in line. */
static void
sg_claims_after_end(void)
{
    if (!sg_claim_has_failed) {
        sg_timer_set_within(&sg_claim_timer, SG_CLAIM_AFTER_END);
    }
}


void
sg_claims_start(void)
{
    sg_task_leases.on_free = sg_claims_after_end;
    sg_timer_set(&sg_claim_timer, 0);
}


bool
sg_claims_are_idle(void)
{
    return !sg_gate_call_is_busy(&sg_claim_call);
}
