#include "core/shm/sg_lease_table.h"

#include <stdatomic.h>
#include <string.h>

#include "core/base/sg_assert.h"


static bool sg_wait_list_insert(sg_lease_table_t  *leases,
                                sg_lease_record_t *record);


/* Asserts that the record is one of this table's, and is open. */
static bool
sg_lease_table_check(const sg_lease_table_t  *leases,
                     const sg_lease_record_t *record)
{
    uintptr_t offset = (uintptr_t) record - (uintptr_t) leases->records;

    return sg_assert(offset < leases->used * sizeof(*record))
           && sg_assert(offset % sizeof(*record) == 0)
           && sg_assert(record->owner != 0);
}


void
sg_lease_table_init(sg_lease_table_t *leases, void *memory, size_t size,
                    uint64_t seed)
{
    size_t table_size;

    /*
     * With two entries for each record, the hash table is half empty even if
     * every lease has its own workspace.
     */

    leases->size = size / (sizeof(sg_lease_record_t) + 2 * sizeof(sg_entry_t));
    table_size = leases->size * 2 * sizeof(sg_entry_t);

    sg_table_init(&leases->slots, memory, table_size, seed, SG_TABLE_REFUSE);

    leases->records = (sg_lease_record_t *) ((uint8_t *) memory + table_size);
    leases->free = NULL;
    leases->used = 0;
    leases->waiting = 0;
    leases->serial = 0;
}


uint64_t
sg_lease_table_in_use(const sg_lease_table_t *leases, uint64_t workspace)
{
    return sg_table_get(&leases->slots, (sg_name_t){ workspace, 0 }, 0).count;
}


#define sg_holder_name(record)                                                 \
    ((sg_name_t){ (record)->workspace_fingerprint, (record)->holder })


uint64_t
sg_lease_table_held(const sg_lease_table_t  *leases,
                    const sg_lease_record_t *record)
{
    return sg_table_get(&leases->slots, sg_holder_name(record), 0).count;
}


static bool
sg_lease_table_add(sg_lease_table_t *leases, sg_name_t name, int change)
{
    return sg_table_add(&leases->slots, name, change, SG_NEVER, 0);
}


static bool
sg_lease_table_count(sg_lease_table_t *leases, const sg_lease_record_t *record,
                     int change)
{
    sg_name_t name = { record->workspace_fingerprint, 0 };

    if (!sg_lease_table_add(leases, name, change)) {
        return false;
    }

    if (record->shared
        && !sg_lease_table_add(leases, sg_holder_name(record), change))
    {
        (void) sg_lease_table_add(leases, name, -change);
        return false;
    }

    return true;
}


void
sg_lease_table_repair(sg_lease_table_t *leases)
{
    sg_lease_record_t *record;

    sg_table_clear(&leases->slots);
    leases->open = 0;
    leases->waiting = 0;
    leases->free = NULL;

    for (record = leases->records; record < leases->records + leases->used;
         record++)
    {
        leases->open += record->owner != 0;

        if (record->owner == 0) {
            record->next = leases->free;
            leases->free = record;

        } else if (record->occupies) {
            record->occupies = sg_lease_table_count(leases, record,
                                                    record->slots);

        } else if (record->waits) {
            (void) sg_wait_list_insert(leases, record);
        }
    }
}


sg_lease_record_t *
sg_lease_table_open(sg_lease_table_t *leases, const sg_workspace_t *workspace,
                    int32_t owner)
{
    sg_lease_record_t *record;

    if (!sg_assert(owner != 0) || !sg_assert(workspace->id.len <= SG_ID_MAX)) {
        return NULL;
    }

    if (leases->free) {
        if (!sg_assert(leases->free->owner == 0)) {
            return NULL;
        }

        record = leases->free;
        leases->free = record->next;

    } else if (leases->used < leases->size) {
        record = &leases->records[leases->used++];

    } else {
        return NULL;
    }

    *record = (sg_lease_record_t){
        .serial = ++leases->serial,
        .workspace_fingerprint = workspace->fingerprint,
        .slots = 1,
        .workspace_len = workspace->id.len
    };
    memcpy(record->workspace, workspace->id.data, workspace->id.len);

    atomic_signal_fence(memory_order_seq_cst);
    record->owner = owner;
    leases->open++;

    return record;
}


void
sg_lease_table_close(sg_lease_table_t *leases, sg_lease_record_t *record)
{
    if (!sg_lease_table_check(leases, record)) {
        return;
    }

    sg_lease_table_vacate(leases, record);
    sg_lease_table_stop_collecting(leases, record);
    sg_wait_list_leave(leases, record);

    record->owner = 0;
    leases->open--;
    record->next = leases->free;
    leases->free = record;
}


bool
sg_lease_table_occupy(sg_lease_table_t *leases, sg_lease_record_t *record)
{
    if (!sg_lease_table_check(leases, record) || !sg_assert(!record->waits)
        || !sg_assert(record->slots > 0))
    {
        return false;
    }

    if (!record->occupies) {
        record->occupies = sg_lease_table_count(leases, record, record->slots);
    }

    return record->occupies;
}


void
sg_lease_table_vacate(sg_lease_table_t *leases, sg_lease_record_t *record)
{
    if (record->occupies && sg_lease_table_check(leases, record)) {
        record->occupies = false;
        (void) sg_lease_table_count(leases, record, -record->slots);
    }
}


bool
sg_lease_table_defer(sg_lease_table_t *leases, sg_lease_record_t *record)
{
    int64_t            charge = record->charge;
    sg_name_t          name = { record->workspace_fingerprint, 1 };
    sg_window_t        entry;
    sg_lease_record_t *collector;

    if (!sg_lease_table_check(leases, record) || !sg_assert(charge >= 0)) {
        return false;
    }

    entry = sg_table_get(&leases->slots, name, 0);

    if (entry.expires == 0) {
        record->collects_charges = true;
        entry = (sg_window_t){ record - leases->records, SG_NEVER };
        (void) sg_table_put(&leases->slots, name, entry, 0);
        return false;
    }

    collector = &leases->records[entry.count];

    if (!sg_lease_table_check(leases, collector)
        || !sg_assert(collector != record)
        || !sg_assert(collector->collects_charges)
        || !sg_assert(collector->workspace_fingerprint == name.who))
    {
        return false;
    }

    /*
     * The charge is cleared before it is added, so a kill in between loses it
     * rather than doubling it.
     */

    record->charge = 0;
    atomic_signal_fence(memory_order_seq_cst);
    collector->charge += charge;

    if (collector->requests <= INT32_MAX - record->requests) {
        collector->requests += record->requests;
    }

    return true;
}


void
sg_lease_table_stop_collecting(sg_lease_table_t  *leases,
                               sg_lease_record_t *record)
{
    if (record->collects_charges && sg_lease_table_check(leases, record)) {
        (void) sg_table_put(&leases->slots,
                            (sg_name_t){ record->workspace_fingerprint, 1 },
                            (sg_window_t){ 0, 0 }, 0);
        record->collects_charges = false;
    }
}


/*
 * The entry's count has the list's length in its upper 32 bits, and the index
 * of the head in the lower.
 */
#define sg_wait_list_name(workspace) ((sg_name_t){ (workspace), 2 })


size_t
sg_wait_list_length(const sg_lease_table_t *leases, uint64_t workspace)
{
    return sg_table_get(&leases->slots, sg_wait_list_name(workspace), 0).count
           >> 32;
}


sg_lease_record_t *
sg_wait_list_head(const sg_lease_table_t *leases, uint64_t workspace)
{
    uint64_t packed =
        sg_table_get(&leases->slots, sg_wait_list_name(workspace), 0).count;

    return packed ? &leases->records[packed & UINT32_MAX] : NULL;
}


static bool
sg_wait_list_set(sg_lease_table_t *leases, sg_lease_record_t *head, int change)
{
    uint64_t length = sg_wait_list_length(leases, head->workspace_fingerprint)
                      + change;

    if (!sg_table_put(&leases->slots,
                      sg_wait_list_name(head->workspace_fingerprint),
                      (sg_window_t){ length << 32 | (head - leases->records),
                                     length ? SG_NEVER : 0 },
                      0))
    {
        return false;
    }

    leases->waiting += change;

    return true;
}


static bool
sg_wait_list_precedes(const sg_lease_record_t *a, const sg_lease_record_t *b)
{
    if (a->yields != b->yields) {
        return b->yields;
    }

    return a->serial < b->serial;
}


/* Ignores "waits", which is already set when a repair rebuilds the list. */
static bool
sg_wait_list_insert(sg_lease_table_t *leases, sg_lease_record_t *record)
{
    sg_lease_record_t *head, *before;

    head = sg_wait_list_head(leases, record->workspace_fingerprint);

    if (head == NULL) {
        record->next = record->prev = record;
        record->waits = sg_wait_list_set(leases, record, 1);
        return record->waits;
    }

    before = head->prev;

    if (sg_wait_list_precedes(record, head)) {
        head = record;

    } else {
        while (sg_wait_list_precedes(record, before)) {
            before = before->prev;
        }
    }

    record->prev = before;
    record->next = before->next;
    before->next->prev = record;
    before->next = record;
    record->waits = true;

    return sg_wait_list_set(leases, head, 1);
}


bool
sg_wait_list_join(sg_lease_table_t *leases, sg_lease_record_t *record)
{
    if (!sg_lease_table_check(leases, record) || !sg_assert(!record->waits)
        || !sg_assert(!record->occupies))
    {
        return false;
    }

    return sg_wait_list_insert(leases, record);
}


void
sg_wait_list_leave(sg_lease_table_t *leases, sg_lease_record_t *record)
{
    sg_lease_record_t *head;

    if (!record->waits || !sg_lease_table_check(leases, record)) {
        return;
    }

    head = sg_wait_list_head(leases, record->workspace_fingerprint);

    if (!sg_assert(head != NULL) || !sg_assert(leases->waiting > 0)) {
        return;
    }

    record->waits = false;
    record->prev->next = record->next;
    record->next->prev = record->prev;

    (void) sg_wait_list_set(leases, head == record ? record->next : head, -1);
}


void
sg_wait_list_rotate(sg_lease_table_t *leases, sg_lease_record_t *record)
{
    if (sg_lease_table_check(leases, record) && sg_assert(record->waits)) {
        (void) sg_wait_list_set(leases, record, 0);
    }
}
