#include "store/shared/sg_permit_local.h"

#include "store/sg_node.h"
#include "store/shared/sg_fair_queue.h"
#include "store/shared/sg_pace.h"


#define sg_leases (&sg_node.zone->leases)


static uint64_t
sg_permit_lock(void)
{
    sg_zone_lock(sg_node.zone);

    return sg_now_us();
}


static void
sg_permit_unlock(sg_permit_t *permit)
{
    sg_want_t *want;

    sg_zone_unlock(sg_node.zone);

    for (want = permit->want; want < permit->want + permit->n; want++) {
        if (want->changed) {
            want->changed = false;
            sg_queue_notify(want->record->workspace_fingerprint);
        }
    }
}


static void
sg_permit_close_records(sg_permit_t *permit, size_t n)
{
    while (n--) {
        sg_lease_table_close(sg_leases, permit->want[n].record);
    }
}


/*
 * A permit for several targets may not fill the lease table beyond half, or a
 * few hundred requests could leave no record for any other.  An estimate will
 * do, so this takes no lock.
 */
static bool
sg_permit_is_too_wide(const sg_permit_t *permit)
{
    size_t i, open = permit->n, most = sg_leases->size / 2;

    if (permit->n < 2 || !permit->want[1].values.is_target
        || open + sg_leases->used <= most)
    {
        return false;
    }

    for (i = 0; i < sg_leases->used && open <= most; i++) {
        open += sg_leases->records[i].owner != 0;
    }

    return open > most;
}


bool
sg_permit_local_open(sg_permit_t *permit, uint64_t holder)
{
    size_t             i;
    sg_lease_record_t *record;
    sg_workspace_t     limit = { .id = permit->tag };

    if (sg_permit_is_too_wide(permit)) {
        return false;
    }

    sg_zone_lock(sg_node.zone);

    for (i = 0; i < permit->n; i++) {
        limit.fingerprint = sg_shared_fingerprint(permit->want[i].values.name);

        record = sg_lease_table_open(sg_leases, &limit, ngx_pid);
        if (record == NULL) {
            sg_permit_close_records(permit, i);
            break;
        }

        /* Until this is set, "holder" and "turn" would be read as credits. */

        record->shared = true;
        ngx_memory_barrier();

        record->names_permit = i == 0;
        record->from_batch = permit->from_batch;
        record->holder = holder;
        record->limit = (int32_t) permit->weight;
        record->slots = (int32_t) permit->want[i].values.slots;

        permit->want[i].record = record;
    }

    sg_zone_unlock(sg_node.zone);

    return i == permit->n;
}


void
sg_permit_local_close(sg_permit_t *permit)
{
    sg_zone_lock(sg_node.zone);
    sg_permit_close_records(permit, permit->n);
    sg_zone_unlock(sg_node.zone);
}


static sg_lease_record_t *
sg_want_head(const sg_want_t *want)
{
    return sg_wait_list_head(sg_leases, want->record->workspace_fingerprint);
}


static bool
sg_want_has_room(const sg_want_t *want)
{
    int64_t held = (int64_t) sg_lease_table_in_use(
        sg_leases, want->record->workspace_fingerprint);

    return want->values.concurrency < 0
           || held + want->values.slots <= want->values.concurrency;
}


static void
sg_permit_give_back(sg_permit_t *permit, uint64_t now)
{
    size_t     i;
    sg_want_t *want;

    for (i = 0; i < permit->n; i++) {
        want = &permit->want[i];

        if (!want->record->occupies && !want->record->waits) {
            continue;
        }

        /* In an outage, a scrape that Redis had granted can begin a backoff. */

        if (i < permit->taken
            || (want->result == SG_TARGET_THROTTLED && !sg_node_redis_is_up()))
        {
            sg_pace_note(want, permit->retry_after, now);
        }

        sg_lease_table_vacate(sg_leases, want->record);
        sg_wait_list_leave(sg_leases, want->record);

        want->changed = sg_want_head(want) != NULL;
    }

    permit->taken = 0;
}


/* Returns false if a target has closed since the permit has passed its queue. */
static bool
sg_permit_book_start(sg_permit_t *permit, uint64_t now)
{
    size_t   i;
    uint64_t next, start = now;

    for (i = 0; i < permit->n; i++) {
        next = sg_pace_next_start(&permit->want[i], now);
        start = ngx_max(start, next);
    }

    if (start > now + SG_PACE_LEAD + SG_MAX_START_DELAY) {
        return false;
    }

    for (i = 0; i < permit->n; i++) {
        sg_pace_book(&permit->want[i], start, now);
    }

    permit->verdict.state = SG_PERMIT_GRANTED;
    permit->verdict.delay = start - now;

    return true;
}


/* All targets share one wait, and the pool's begins after it. */
static uint64_t
sg_want_deadline(const sg_permit_t *permit, const sg_want_t *want)
{
    return permit->arrival + want->values.wait
           + (want->values.is_target ? 0 : permit->verdict.waited);
}


static bool
sg_want_may_wait(const sg_permit_t *permit, const sg_want_t *want, uint64_t now)
{
    return permit->may_wait && want->values.concurrency != 0
           && now + sg_pace_closed_for(want, now)
                  < sg_want_deadline(permit, want);
}


/* Whether the next place is the permit's.  It may join the queue to find out. */
static bool
sg_want_is_first(sg_permit_t *permit, sg_want_t *want, uint64_t now)
{
    sg_lease_record_t *first, *head = sg_want_head(want);

    if (head == NULL) {
        return true;
    }

    if (want->record->waits && head != want->record) {
        return false;
    }

    if (!want->record->waits
        && !(sg_want_may_wait(permit, want, now)
             && sg_fair_queue_join(sg_leases, want->record,
                                   want->values.max_waiting)))
    {
        return false;
    }

    first = sg_fair_queue_first(sg_leases, want->record);
    want->changed |= first != head && first != want->record;

    return first == want->record;
}


static void
sg_permit_refuse(sg_permit_t *permit, sg_want_t *want, uint64_t now)
{
    permit->verdict.state = SG_PERMIT_REFUSED;
    permit->verdict.position = want - permit->want;
    permit->verdict.retry_after = sg_pace_closed_for(want, now);

    sg_permit_give_back(permit, now);
}


/* "opens" is when the permit can go on without a notice, or 0. */
static void
sg_permit_wait_or_refuse(sg_permit_t *permit, sg_want_t *want, uint64_t opens,
                         uint64_t now)
{
    uint64_t deadline = sg_want_deadline(permit, want);

    if (!sg_want_may_wait(permit, want, now)
        || (!want->record->waits
            && !sg_fair_queue_join(sg_leases, want->record,
                                   want->values.max_waiting)))
    {
        sg_permit_refuse(permit, want, now);
        return;
    }

    permit->verdict.state = SG_PERMIT_WAITING;
    permit->verdict.position = want - permit->want;
    permit->verdict.delay = (opens > now ? ngx_min(opens, deadline) : deadline)
                            - now;
}


/* Returns false if the permit has a verdict instead. */
static bool
sg_permit_take_next(sg_permit_t *permit, uint64_t now)
{
    sg_want_t *want = &permit->want[permit->taken];
    uint64_t   opens = sg_pace_opens_at(want, SG_PACE_LEAD, now);
    bool       first = sg_want_is_first(permit, want, now);

    if (!first || opens > now || !sg_want_has_room(want)) {
        sg_permit_wait_or_refuse(permit, want, first ? opens : 0, now);
        return false;
    }

    if (want->record->waits) {
        sg_fair_queue_serve(sg_leases, want->record, want->values.urls);
        want->changed = true;
    }

    if (!sg_lease_table_occupy(sg_leases, want->record)) {
        permit->verdict.state = SG_PERMIT_GONE;
        sg_permit_give_back(permit, now);
        return false;
    }

    sg_pace_pass(want, now);
    permit->taken++;

    if (want->values.is_target) {
        permit->verdict.waited = now - permit->arrival;
    }

    return true;
}


void
sg_permit_local_try(sg_permit_t *permit)
{
    uint64_t now = sg_permit_lock();

    permit->want[0].record->waits_in_redis = false;

    while (sg_permit_take_next(permit, now)) {
        if (permit->taken < permit->n) {
            continue;
        }

        if (sg_permit_book_start(permit, now)) {
            break;
        }

        sg_permit_give_back(permit, now);
    }

    sg_permit_unlock(permit);
}


bool
sg_permit_local_refuses(sg_permit_t *permit)
{
    size_t i = 0;

    sg_zone_lock(sg_node.zone);

    while (i < permit->n && sg_want_has_room(&permit->want[i])) {
        i++;
    }

    sg_zone_unlock(sg_node.zone);

    if (i == permit->n || permit->want[i].values.wait) {
        return false;
    }

    permit->verdict = (sg_permit_verdict_t){ .state = SG_PERMIT_REFUSED,
                                             .position = i };

    return true;
}


void
sg_permit_local_follow(sg_permit_t *permit)
{
    size_t            i;
    sg_permit_state_e state = permit->verdict.state;

    sg_permit_give_back(permit, sg_permit_lock());

    for (i = 0; state == SG_PERMIT_GRANTED && i < permit->n; i++) {
        (void) sg_lease_table_occupy(sg_leases, permit->want[i].record);
    }

    permit->want[0].record->waits_in_redis = state == SG_PERMIT_WAITING;

    sg_permit_unlock(permit);
}


void
sg_permit_local_release(sg_permit_t *permit)
{
    sg_permit_give_back(permit, sg_permit_lock());

    permit->want[0].record->waits_in_redis = false;

    sg_permit_unlock(permit);
}
