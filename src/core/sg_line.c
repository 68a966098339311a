#include "core/sg_line.h"


/* Its entry in the table has the length and the index of the head of a ring. */
#define sg_line_name(workspace) ((sg_name_t){ (workspace), 2 })


size_t
sg_line_length(const sg_ledger_t *ledger, uint64_t workspace)
{
    return sg_table_get(&ledger->slots, sg_line_name(workspace), 0).count >> 32;
}


sg_record_t *
sg_line_head(const sg_ledger_t *ledger, uint64_t workspace)
{
    uint64_t line =
        sg_table_get(&ledger->slots, sg_line_name(workspace), 0).count;

    return line ? &ledger->records[line & UINT32_MAX] : NULL;
}


static bool
sg_line_set(sg_ledger_t *ledger, sg_record_t *head, int change)
{
    uint64_t length = sg_line_length(ledger, head->workspace_fingerprint)
                      + change;

    if (!sg_table_put(&ledger->slots, sg_line_name(head->workspace_fingerprint),
                      (sg_window_t){ length << 32 | (head - ledger->records),
                                     length ? SG_NEVER : 0 },
                      0))
    {
        return false;
    }

    ledger->waiting += change;

    return true;
}


bool
sg_line_join(sg_ledger_t *ledger, sg_record_t *record)
{
    sg_record_t *head, *before;

    head = sg_line_head(ledger, record->workspace_fingerprint);

    if (head == NULL) {
        record->next = record->prev = record;
        record->waits = sg_line_set(ledger, record, 1);
        return record->waits;
    }

    before = head->prev;

    if (record->serial < head->serial) {
        head = record;

    } else {
        while (before->serial > record->serial) {
            before = before->prev;
        }
    }

    record->prev = before;
    record->next = before->next;
    before->next->prev = record;
    before->next = record;
    record->waits = true;

    return sg_line_set(ledger, head, 1);
}


void
sg_line_leave(sg_ledger_t *ledger, sg_record_t *record)
{
    sg_record_t *head;

    if (!record->waits) {
        return;
    }

    head = sg_line_head(ledger, record->workspace_fingerprint);

    record->waits = false;
    record->prev->next = record->next;
    record->next->prev = record->prev;

    (void) sg_line_set(ledger, head == record ? record->next : head, -1);
}
