#include "core/sg_ledger.h"

#include "core/sg_line.h"

#include <stdatomic.h>
#include <string.h>


void
sg_ledger_init(sg_ledger_t *ledger, void *memory, size_t size, uint64_t seed)
{
    size_t table_size;

    /* The table is half empty even if every lease has its own workspace. */

    ledger->size = size / (sizeof(sg_record_t) + 2 * sizeof(sg_entry_t));
    table_size = ledger->size * 2 * sizeof(sg_entry_t);

    sg_table_init(&ledger->slots, memory, table_size, seed, SG_TABLE_REFUSE);

    ledger->records = (sg_record_t *) ((uint8_t *) memory + table_size);
    ledger->free = NULL;
    ledger->used = 0;
    ledger->waiting = 0;
    ledger->serial = 0;
}


uint64_t
sg_ledger_in_use(const sg_ledger_t *ledger, uint64_t workspace)
{
    return sg_table_get(&ledger->slots, (sg_name_t){ workspace, 0 }, 0).count;
}


static bool
sg_ledger_count(sg_ledger_t *ledger, const sg_record_t *record, int change)
{
    uint64_t  count;
    sg_name_t name = { record->workspace_fingerprint, 0 };

    count = sg_ledger_in_use(ledger, name.who) + change;

    return sg_table_put(&ledger->slots, name,
                        (sg_window_t){ count, count ? SG_NEVER : 0 }, 0);
}


void
sg_ledger_repair(sg_ledger_t *ledger)
{
    sg_record_t *record;

    sg_table_clear(&ledger->slots);
    ledger->waiting = 0;
    ledger->free = NULL;

    for (record = ledger->records; record < ledger->records + ledger->used;
         record++)
    {
        if (record->owner == 0) {
            record->next = ledger->free;
            ledger->free = record;

        } else if (record->occupies) {
            record->occupies = sg_ledger_count(ledger, record, 1);

        } else if (record->waits) {
            (void) sg_line_join(ledger, record);
        }
    }
}


sg_record_t *
sg_ledger_open(sg_ledger_t *ledger, const sg_workspace_t *workspace,
               int32_t owner)
{
    sg_record_t *record;

    if (ledger->free) {
        record = ledger->free;
        ledger->free = record->next;

    } else if (ledger->used < ledger->size) {
        record = &ledger->records[ledger->used++];

    } else {
        return NULL;
    }

    *record = (sg_record_t){ .serial = ++ledger->serial,
                             .workspace_fingerprint = workspace->fingerprint,
                             .workspace_len = workspace->id.len };
    memcpy(record->workspace, workspace->id.data, workspace->id.len);

    atomic_signal_fence(memory_order_seq_cst);
    record->owner = owner;

    return record;
}


void
sg_ledger_close(sg_ledger_t *ledger, sg_record_t *record)
{
    sg_ledger_vacate(ledger, record);
    sg_ledger_seal(ledger, record);
    sg_line_leave(ledger, record);

    record->owner = 0;
    record->next = ledger->free;
    ledger->free = record;
}


bool
sg_ledger_occupy(sg_ledger_t *ledger, sg_record_t *record)
{
    if (!record->occupies) {
        record->occupies = sg_ledger_count(ledger, record, 1);
    }

    return record->occupies;
}


void
sg_ledger_vacate(sg_ledger_t *ledger, sg_record_t *record)
{
    if (record->occupies) {
        record->occupies = false;
        (void) sg_ledger_count(ledger, record, -1);
    }
}


bool
sg_ledger_defer(sg_ledger_t *ledger, sg_record_t *record)
{
    int64_t      charge = record->charge;
    sg_name_t    name = { record->workspace_fingerprint, 1 };
    sg_window_t  place;
    sg_record_t *gatherer;

    place = sg_table_get(&ledger->slots, name, 0);

    if (place.expires == 0) {
        record->gathers = true;
        place = (sg_window_t){ record - ledger->records, SG_NEVER };
        (void) sg_table_put(&ledger->slots, name, place, 0);
        return false;
    }

    /* A kill in between loses the charge rather than doubling it. */

    gatherer = &ledger->records[place.count];
    record->charge = 0;
    atomic_signal_fence(memory_order_seq_cst);
    gatherer->charge += charge;

    if (gatherer->period < record->period) {
        gatherer->period = record->period;
    }

    return true;
}


void
sg_ledger_seal(sg_ledger_t *ledger, sg_record_t *record)
{
    if (record->gathers) {
        (void) sg_table_put(&ledger->slots,
                            (sg_name_t){ record->workspace_fingerprint, 1 },
                            (sg_window_t){ 0, 0 }, 0);
        record->gathers = false;
    }
}
