#include "store/limits/sg_release.h"

#include "core/base/sg_assert.h"
#include "core/limits/sg_history_entry.h"
#include "jobs/sg_task.h"
#include "store/limits/sg_ceilings.h"
#include "store/limits/sg_multi_op.h"
#include "store/limits/sg_repeats.h"
#include "store/sg_layout.h"
#include "store/sg_node.h"


/* What the history gets of a charge whose entry has been lost. */
#define SG_NO_ENTRY sg_literal("\t")


static void
sg_release_add_input_keys(const sg_lease_record_t *record, sg_command_t *cmd)
{
    u_char   text[SG_NUMBER_SIZE];
    sg_str_t batch, tag = sg_lease_record_workspace(record);

    batch = sg_str(text,
                   sg_put_number(text, record->input_id >> SG_INPUT_INDEX_BITS)
                       - text);

    sg_layout_key(cmd, tag, "charged", batch);
    sg_layout_key(cmd, tag, "recent", batch);
}


static void
sg_release_add_keys(const sg_lease_record_t *record, sg_str_t entry,
                    sg_command_t *cmd)
{
    bool     refund = record->charge < 0;
    sg_str_t tag = sg_lease_record_workspace(record);

    if (!refund) {
        sg_layout_plain_key(cmd, tag, "leases");
    }

    if (record->metered) {
        sg_layout_credit_keys(cmd, tag);
    }

    if (sg_node.conf->queues && !refund) {
        sg_layout_plain_key(cmd, tag, "line");
    }

    if (!record->metered) {
        return;
    }

    if (record->input_id) {
        sg_release_add_input_keys(record, cmd);
    }

    if (record->ceiling_id[0]) {
        sg_layout_plain_key(cmd, tag, "ceilings");
    }

    if (entry.len) {
        sg_layout_plain_key(cmd, tag, "journal");
    }

    if (record->keyed) {
        sg_repeats_add_keys(cmd, tag);
    }
}


/* Each of these four writes its values at p, and returns their end. */

static u_char *
sg_release_pack_slot(u_char *p, const sg_lease_record_t *record)
{
    sg_release_values_t values = { .lease = record->serial,
                                   .slots = record->slots };

    SG_RELEASE_VALUES(SG_PACK)

    return p;
}


static u_char *
sg_release_pack_settlement(u_char *p, const sg_lease_record_t *record,
                           sg_str_t entry, const char *key_use,
                           int64_t resets_at)
{
    u_char ids[SG_CEILINGS_TEXT_SIZE], repeat[SG_REPEAT_TEXT_SIZE];

    sg_settle_values_t values = {
        .lease = record->serial,
        .slots = record->slots,
        .input = -1,
        .cost = record->cost,
        .charged = record->charge,
        .local_only = record->local_only,
        .day = record->billing_day,
        .checked_from = record->local_only ? 0 : resets_at,
        .ceiling_ids = sg_ceiling_ids_text(record->ceiling_id, ids),
        .repeat_end = sg_repeats_end_text(record, key_use, repeat),
        .requests = record->requests,
        .entry = entry,
    };

    /* A negative number would be packed as '', and the script would fail. */

    sg_assert_only(record->cost >= 0 && record->charge >= 0);

    if (record->input_id) {
        values.input = (int64_t) (record->input_id
                                  % (1 << SG_INPUT_INDEX_BITS));
    }

    SG_SETTLE_VALUES(SG_PACK)

    return p;
}


static u_char *
sg_release_pack_refund(u_char *p, const sg_lease_record_t *record,
                       sg_str_t entry)
{
    u_char ids[SG_CEILINGS_TEXT_SIZE];

    sg_refund_values_t values = {
        .lease = record->serial,
        .amount = -record->charge,
        .day = record->billing_day,
        .ceiling_ids = sg_ceiling_ids_text(record->ceiling_id, ids),
        .entry = entry,
    };

    SG_REFUND_VALUES(SG_PACK)

    return p;
}


static u_char *
sg_release_pack_notice(u_char *p, const sg_lease_record_t *record)
{
    sg_notify_values_t values = {
        .channel = sg_view(sg_node.conf->redis->channel),
        .workspace = sg_lease_record_workspace(record),
    };

    SG_NOTIFY_VALUES(SG_PACK)

    return p;
}


void
sg_release_encode(const sg_lease_record_t *record, sg_str_t entry,
                  const char *key_use, int64_t resets_at, sg_command_t *cmd)
{
    u_char     operation[SG_OPERATION_SIZE + SG_HISTORY_ENTRY_SIZE];
    u_char    *p = operation + SG_OPERATION_HEADER_SIZE;
    ngx_uint_t before = cmd->nkeys;

    if (entry.len == 0 && sg_node.conf->history.days
        && sg_lease_record_is_due(record))
    {
        entry = SG_NO_ENTRY;
    }

    if (record->charge < 0) {
        operation[0] = SG_OPERATION_REFUND;
        p = sg_release_pack_refund(p, record, entry);

    } else if (record->metered) {
        operation[0] = SG_OPERATION_SETTLE;
        p = sg_release_pack_settlement(p, record, entry, key_use, resets_at);

    } else {
        operation[0] = SG_OPERATION_RELEASE;
        p = sg_release_pack_slot(p, record);
    }

    if (sg_node.conf->queues && operation[0] != SG_OPERATION_REFUND) {
        p = sg_release_pack_notice(p, record);
    }

    sg_release_add_keys(record, entry, cmd);
    operation[1] = cmd->nkeys - before;

    sg_command_add(cmd, sg_str(operation, p - operation));
}
