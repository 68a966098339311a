#include "runner/sg_heartbeat.h"

#include <stdlib.h>

#include "os/sg_clock.h"
#include "runner/task/sg_task_lease.h"


#define SG_BEATS_PER_TTL   3
#define SG_RENEWED_AT_ONCE 1000

typedef struct {
    sg_gate_call_t call;
    uint64_t       sent;
    json_t        *entries;
} sg_renewal_call_t;


static void sg_heartbeat(void *data);

static sg_timer_t sg_heartbeat_timer = { .handler = sg_heartbeat };
static size_t     sg_renewals_under_way;
static bool       sg_renewal_has_failed;


static void
sg_renewal_answered(void *data)
{
    size_t             i;
    json_t            *entry, *to_report = json_object();
    sg_list_t         *link;
    sg_task_lease_t   *lease;
    sg_renewal_call_t *renewal = data;

    sg_renewal_has_failed = !sg_gate_call_succeeded(&renewal->call);

    json_array_foreach(json_object_get(renewal->call.answer, "report"), i,
                       entry)
    {
        (void) json_object_set(to_report, json_string_value(entry), entry);
    }

    sg_list_foreach(&sg_task_leases.all, link)
    {
        lease = sg_container(link, sg_task_lease_t, link);

        if (lease->renewal != renewal) {
            continue;
        }

        lease->renewal = NULL;

        if (json_object_get(to_report, lease->entry)) {
            sg_task_lease_refresh(lease, 0);

        } else if (!sg_renewal_has_failed && lease->confirmed < renewal->sent) {
            lease->confirmed = renewal->sent;
        }
    }

    json_decref(to_report);
    sg_gate_call_free(&renewal->call);
    free(renewal);
    sg_renewals_under_way--;
}


static sg_renewal_call_t *
sg_renewal_create(void)
{
    sg_renewal_call_t *renewal = sg_new(sg_renewal_call_t);

    renewal->sent = sg_now();
    renewal->entries = json_array();

    return renewal;
}


static void
sg_renewal_send(sg_renewal_call_t *renewal)
{
    sg_renewals_under_way++;

    sg_gate_call(&renewal->call, "POST", "work/renew",
                 json_pack("{ss so}", "runner", sg_runner.id, "entries",
                           renewal->entries),
                 sg_runner.lease_ttl / 2, sg_renewal_answered, renewal);
}


/*
 * The gate does not check whose lease it renews, so one that is in doubt is
 * left out.  One call is made even for no lease: it counts the live runners.
 */
static void
sg_heartbeat_renew(void)
{
    sg_list_t         *link;
    sg_task_lease_t   *lease;
    sg_renewal_call_t *renewal = sg_renewal_create();

    sg_list_foreach(&sg_task_leases.all, link)
    {
        lease = sg_container(link, sg_task_lease_t, link);

        if (lease->lost || lease->renewal || sg_task_lease_is_in_doubt(lease)) {
            continue;
        }

        if (json_array_size(renewal->entries) == SG_RENEWED_AT_ONCE) {
            sg_renewal_send(renewal);
            renewal = sg_renewal_create();
        }

        lease->renewal = renewal;
        (void) json_array_append(renewal->entries,
                                 json_object_get(lease->task, "entry"));
    }

    sg_renewal_send(renewal);
}


bool
sg_heartbeat_is_answered(void)
{
    return sg_runner.protocol >= 2 && !sg_renewal_has_failed;
}


/* Sends the reports that are due, or that must stand in for a renewal. */
static void
sg_heartbeat_send_reports(void)
{
    int64_t          allowed = sg_runner.lease_ttl;
    uint64_t         now = sg_now();
    sg_list_t       *link;
    sg_task_lease_t *lease;

    if (!sg_heartbeat_is_answered()) {
        allowed /= INT64_C(2) * SG_BEATS_PER_TTL;
    }

    sg_list_foreach(&sg_task_leases.all, link)
    {
        lease = sg_container(link, sg_task_lease_t, link);

        if (lease->report_is_due
            || (int64_t) (now - lease->confirmed) >= allowed) {
            sg_task_lease_refresh(lease, 0);
        }
    }
}


static void
sg_heartbeat(void *data)
{
    sg_timer_set(&sg_heartbeat_timer, sg_runner.lease_ttl / SG_BEATS_PER_TTL);

    if (sg_runner.stopping && sg_task_leases.count == 0) {
        return;
    }

    if (sg_runner.protocol >= 2) {
        sg_heartbeat_renew();
    }

    if (sg_runner.gate_is_up || sg_runner.stopping) {
        sg_heartbeat_send_reports();
    }
}


bool
sg_heartbeat_is_idle(void)
{
    return sg_renewals_under_way == 0;
}


void
sg_heartbeat_start(void)
{
    sg_timer_set(&sg_heartbeat_timer, 0);
}
