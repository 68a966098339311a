#include "store/shared/sg_fair_queue.h"

#include "store/sg_script_values.h"


#define sg_each_waiting(each, head)                                            \
    for ((each) = (head); (each);                                              \
         (each) = (each)->next == (head) ? NULL : (each)->next)

/* The record's "limit" is the concurrency of its workspace's plan. */
#define sg_weighted(n, record)                                                 \
    (((uint64_t) SG_WHOLE_SHARE * (n) + (record)->limit - 1) / (record)->limit)


bool
sg_fair_queue_join(sg_lease_table_t *leases, sg_lease_record_t *record,
                   int64_t max_waiting)
{
    int64_t            own = 0, all = 0;
    uint64_t           own_turn = 0, lowest_turn = UINT64_MAX;
    sg_lease_record_t *each, *head;

    head = sg_wait_list_head(leases, record->workspace_fingerprint);

    sg_each_waiting(each, head)
    {
        all++;

        if (each->holder == record->holder) {
            own++;
            own_turn = each->turn;
            each->single = false;

        } else if (!each->single && each->turn < lowest_turn) {
            lowest_turn = each->turn;
        }
    }

    /* Admitted requests must still find records in the lease table. */

    if (own >= max_waiting || (own && all >= SG_MAX_WAITING)
        || leases->waiting >= leases->size / 2)
    {
        return false;
    }

    record->turn = own || lowest_turn == UINT64_MAX ? own_turn
                                                    : lowest_turn + 1;
    record->single = own == 0 && sg_lease_table_held(leases, record) == 0;
    record->passed_over = head && head->passed_over;

    return sg_wait_list_join(leases, record);
}


/* For two records that are not single, and whose shares are equal. */
static bool
sg_fair_queue_precedes(const sg_lease_record_t *a, const sg_lease_record_t *b)
{
    if (a->holder != b->holder) {
        return a->turn != b->turn ? a->turn < b->turn : a->holder < b->holder;
    }

    return a->from_batch != b->from_batch ? b->from_batch
                                          : a->serial < b->serial;
}


sg_lease_record_t *
sg_fair_queue_first(sg_lease_table_t *leases, sg_lease_record_t *record)
{
    uint64_t           share, least = UINT64_MAX;
    sg_lease_record_t *each, *busy = NULL, *single = NULL;

    sg_each_waiting(each, record)
    {
        if (each->single) {
            if (single == NULL || each->serial < single->serial) {
                single = each;
            }

            continue;
        }

        share = sg_weighted(sg_lease_table_held(leases, each), each);

        if (busy == NULL || share < least
            || (share == least && sg_fair_queue_precedes(each, busy)))
        {
            busy = each;
            least = share;
        }
    }

    if (busy && (single == NULL || (least == 0 && busy->passed_over))) {
        single = busy;
    }

    sg_wait_list_rotate(leases, single);

    return single;
}


void
sg_fair_queue_serve(sg_lease_table_t *leases, sg_lease_record_t *record,
                    int64_t urls)
{
    uint64_t           turn = record->turn;
    sg_lease_record_t *each;

    sg_each_waiting(each, record)
    {
        each->passed_over = record->single;

        if (each->holder == record->holder) {
            each->turn = turn + sg_weighted(urls, record);

        } else if (!record->single && each->turn + SG_WHOLE_SHARE < turn) {

            /* No workspace saves up more than one round of turns. */

            each->turn = turn - SG_WHOLE_SHARE;
        }
    }

    sg_wait_list_leave(leases, record);
}
