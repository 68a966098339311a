#include "store/limits/sg_queue_order.h"

#include "store/sg_node.h"


static sg_lease_record_t *
sg_queue_first(const sg_claim_t *claim)
{
    if (claim->queue_policy == SG_QUEUE_IGNORE) {
        return NULL;
    }

    return sg_wait_list_head(&sg_node.zone->leases,
                             claim->key->workspace->fingerprint);
}


/* For a walk from the head.  A newcomer is where it would join the list. */
static bool
sg_queue_is_ahead(const sg_lease_record_t *record, const sg_claim_t *claim)
{
    if (claim->place) {
        return record != claim->place;
    }

    return claim->yields || !record->yields;
}


bool
sg_queue_is_behind(const sg_claim_t *claim)
{
    sg_lease_record_t *first = sg_queue_first(claim);

    return first && sg_queue_is_ahead(first, claim);
}


sg_queue_ahead_t
sg_queue_ask(const sg_claim_t *claim, uint64_t lease,
             u_char buf[SG_QUEUE_ASKED_SIZE])
{
    size_t             n;
    u_char            *p = buf;
    int64_t            slots, total = 0;
    sg_lease_record_t *first = sg_queue_first(claim), *record = first;

    if (claim->place) {
        claim->place->asks_for = lease;
    }

    for (n = 1; record && sg_queue_is_ahead(record, claim); n++) {

        /*
         * It must wait if it is not in the front.  So must a newcomer with a
         * higher limit than the list's, which learns of that when it joins.
         */

        if (n == SG_QUEUE_FRONT || claim->concurrency > first->prev->limit) {
            return (sg_queue_ahead_t){ claim->concurrency, sg_str(buf, 0) };
        }

        slots = sg_queue_slots(record, claim->concurrency);
        total += slots;

        if (record->asks_for) {
            p = ngx_sprintf(p, "-%uL:%L", record->asks_for, slots);
        }

        record = record->next == first ? NULL : record->next;
    }

    return (sg_queue_ahead_t){ total, sg_str(buf, p - buf) };
}
