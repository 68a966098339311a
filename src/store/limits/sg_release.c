#include "store/limits/sg_release.h"

#include "core/base/sg_assert.h"
#include "jobs/sg_task.h"
#include "store/limits/sg_multi_op.h"
#include "store/sg_layout.h"
#include "store/sg_node.h"


/*
 * Each of these four adds its keys, writes its values at p, and returns their
 * end.
 */

static u_char *
sg_release_add_slot(const sg_lease_record_t *record, sg_command_t *cmd,
                    u_char *p)
{
    sg_release_values_t values = { .lease = record->serial,
                                   .slots = record->slots };

    sg_layout_plain_key(cmd, sg_lease_record_workspace(record), "leases");

    SG_RELEASE_VALUES(SG_PACK)

    return p;
}


static u_char *
sg_release_add_settlement(const sg_lease_record_t *record, sg_command_t *cmd,
                          u_char *p)
{
    u_char   text[SG_NUMBER_SIZE];
    sg_str_t batch, tag = sg_lease_record_workspace(record);

    sg_settle_values_t values = {
        .lease = record->serial,
        .slots = record->slots,
        .input = -1,
        .cost = record->cost,
        .charged = record->charge,
        .day = record->local_only ? record->billing_day : 0,
    };

    /* A negative number would be packed as '', and the script would fail. */

    sg_assert_only(record->cost >= 0 && record->charge >= 0);

    sg_layout_plain_key(cmd, tag, "leases");
    sg_layout_credit_keys(cmd, tag);

    if (record->input_id) {
        batch = sg_str(
            text, sg_put_number(text, record->input_id >> SG_INPUT_INDEX_BITS)
                      - text);
        values.input = (int64_t) (record->input_id
                                  % (1 << SG_INPUT_INDEX_BITS));

        sg_layout_key(cmd, tag, "charged", batch);
        sg_layout_key(cmd, tag, "recent", batch);
    }

    SG_SETTLE_VALUES(SG_PACK)

    return p;
}


static u_char *
sg_release_add_refund(const sg_lease_record_t *record, sg_command_t *cmd,
                      u_char *p)
{
    sg_refund_values_t values = { .lease = record->serial,
                                  .amount = -record->charge,
                                  .day = record->billing_day };

    sg_layout_credit_keys(cmd, sg_lease_record_workspace(record));

    SG_REFUND_VALUES(SG_PACK)

    return p;
}


static u_char *
sg_release_add_notice(const sg_lease_record_t *record, sg_command_t *cmd,
                      u_char *p)
{
    sg_notify_values_t values = {
        .channel = sg_view(sg_node.conf->redis->channel),
        .workspace = sg_lease_record_workspace(record),
    };

    sg_layout_plain_key(cmd, values.workspace, "line");

    SG_NOTIFY_VALUES(SG_PACK)

    return p;
}


void
sg_release_encode(const sg_lease_record_t *record, sg_command_t *cmd)
{
    u_char     operation[SG_OPERATION_SIZE];
    u_char    *p = operation + SG_OPERATION_HEADER_SIZE;
    ngx_uint_t before = cmd->nkeys;

    if (record->charge < 0) {
        operation[0] = SG_OPERATION_REFUND;
        p = sg_release_add_refund(record, cmd, p);

    } else if (record->metered) {
        operation[0] = SG_OPERATION_SETTLE;
        p = sg_release_add_settlement(record, cmd, p);

    } else {
        operation[0] = SG_OPERATION_RELEASE;
        p = sg_release_add_slot(record, cmd, p);
    }

    if (sg_node.conf->queues && operation[0] != SG_OPERATION_REFUND) {
        p = sg_release_add_notice(record, cmd, p);
    }

    operation[1] = cmd->nkeys - before;

    sg_command_add(cmd, sg_str(operation, p - operation));
}
