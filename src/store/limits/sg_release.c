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


/*
 * Frees a lease's only slot with a plain ZREM, which Redis runs faster than any
 * script.  That tells no waiting node, so it is only for a gate without queues.
 * A release that follows other operations joins their script call instead, so
 * that those after it can join too.
 */
static void
sg_release_encode_plain(const sg_lease_record_t *record, sg_command_t *cmd)
{
    u_char  id[SG_NODE_ID_LEN + SG_NUMBER_SIZE + 2];
    u_char *end = sg_pack_lease_id(id, record->serial) - 1;

    cmd->instead = sg_literal("ZREM");

    sg_layout_plain_key(cmd, sg_lease_record_workspace(record), "leases");
    sg_command_add(cmd, sg_str(id, end - id));
}


/* Adds what both a settlement and a refund need to change the credits. */
static void
sg_release_add_credits(const sg_lease_record_t *record, sg_str_t entry,
                       sg_command_t *cmd, sg_charge_values_t *values,
                       u_char ids[SG_CEILINGS_TEXT_SIZE])
{
    sg_str_t tag = sg_lease_record_workspace(record);

    cmd->features |= SG_FEATURE_CREDITS;

    values->credits_key = sg_operation_key(cmd, tag, "credits");
    values->reservations_key = sg_operation_key(cmd, tag, "reservations");
    values->day = record->billing_day;

    if (entry.len) {
        values->journal_key = sg_operation_key(cmd, tag, "journal");
        values->entry = entry;
    }

    if (record->ceiling_id[0]) {
        values->ceilings_key = sg_operation_key(cmd, tag, "ceilings");
        values->ceiling_ids = sg_ceiling_ids_text(record->ceiling_id, ids);
    }
}


static void
sg_release_add_input(const sg_lease_record_t *record, sg_command_t *cmd,
                     sg_charge_values_t *values)
{
    u_char   text[SG_NUMBER_SIZE];
    sg_str_t batch, tag = sg_lease_record_workspace(record);

    batch = sg_str(text,
                   sg_put_number(text, record->input_id >> SG_INPUT_INDEX_BITS)
                       - text);

    sg_layout_key(cmd, tag, "charged", batch);
    values->charged_key = cmd->nkeys;

    sg_layout_key(cmd, tag, "recent", batch);
    values->recent_key = cmd->nkeys;

    values->input = (int64_t) (record->input_id % (1 << SG_INPUT_INDEX_BITS));
}


/*
 * Each of these three adds its keys to the command, writes its values at p, and
 * returns their end.
 */

static u_char *
sg_release_pack_slots(u_char *p, const sg_lease_record_t *record,
                      sg_command_t *cmd)
{
    sg_str_t tag = sg_lease_record_workspace(record);

    sg_release_values_t values = {
        .leases_key = sg_operation_key(cmd, tag, "leases"),
        .lease = record->serial,
        .slots = record->slots,
        .channel = sg_view(sg_node.conf->redis->channel),
        .workspace = tag,
    };

    if (sg_node.conf->queues) {
        values.wait_list_key = sg_operation_key(cmd, tag, "line");
    }

    SG_RELEASE_VALUES(SG_PACK)

    if (values.wait_list_key) {
        SG_NOTIFY_VALUES(SG_PACK)
    }

    return p;
}


static u_char *
sg_release_pack_settlement(u_char *p, const sg_lease_record_t *record,
                           sg_str_t entry, const char *key_use,
                           int64_t resets_at, sg_command_t *cmd)
{
    u_char   ids[SG_CEILINGS_TEXT_SIZE], repeat[SG_REPEAT_TEXT_SIZE];
    sg_str_t tag = sg_lease_record_workspace(record);

    sg_charge_values_t values = {
        .cost = record->cost,
        .charged = record->charge,
        .checked_from = record->local_only ? 0 : resets_at,
        .requests = record->requests,
        .local_only = record->local_only,
    };

    /* A negative number would be packed as '', and the script would fail. */

    sg_assert_only(record->cost >= 0 && record->charge >= 0);

    cmd->features |= SG_FEATURE_SETTLE;

    sg_release_add_credits(record, entry, cmd, &values, ids);

    if (record->keyed) {
        values.repeats_key = sg_operation_key(cmd, tag, "repeats");
        values.repeat_ends_key = sg_operation_key(cmd, tag, "repeats:ends");
        values.repeat_end = sg_repeats_end_text(record, key_use, repeat);
    }

    if (record->input_id) {
        sg_release_add_input(record, cmd, &values);
    }

    values.is_special = values.local_only || values.ceilings_key
                        || values.repeats_key || values.charged_key;

    SG_SETTLE_VALUES(SG_PACK)

    if (values.is_special) {
        SG_SPECIAL_VALUES(SG_PACK)
    }

    return sg_release_pack_slots(p, record, cmd);
}


static u_char *
sg_release_pack_refund(u_char *p, const sg_lease_record_t *record,
                       sg_str_t entry, sg_command_t *cmd)
{
    u_char ids[SG_CEILINGS_TEXT_SIZE];

    sg_charge_values_t values = { .lease = record->serial,
                                  .amount = -record->charge };

    sg_release_add_credits(record, entry, cmd, &values, ids);

    SG_REFUND_VALUES(SG_PACK)

    return p;
}


void
sg_release_encode(const sg_lease_record_t *record, sg_str_t entry,
                  const char *key_use, int64_t resets_at, sg_command_t *cmd)
{
    u_char  operation[SG_OPERATION_SIZE + SG_HISTORY_ENTRY_SIZE];
    u_char *p = operation;

    if (entry.len == 0 && sg_node.conf->history.days
        && sg_lease_record_is_due(record))
    {
        entry = SG_NO_ENTRY;
    }

    if (record->charge < 0) {
        *p++ = SG_OPERATION_REFUND;
        p = sg_release_pack_refund(p, record, entry, cmd);

    } else if (record->metered) {
        *p++ = SG_OPERATION_SETTLE;
        p = sg_release_pack_settlement(p, record, entry, key_use, resets_at,
                                       cmd);

    } else if (cmd->nargs == 0 && record->slots == 1 && !sg_node.conf->queues) {
        sg_release_encode_plain(record, cmd);
        return;

    } else {
        cmd->features |= SG_FEATURE_RELEASE;

        *p++ = SG_OPERATION_RELEASE;
        p = sg_release_pack_slots(p, record, cmd);
    }

    sg_command_add(cmd, sg_str(operation, p - operation));
}
