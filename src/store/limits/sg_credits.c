#include "store/limits/sg_credits.h"

#include "core/base/sg_assert.h"
#include "core/base/sg_calendar.h"
#include "store/history/sg_history.h"
#include "store/limits/sg_repeats.h"
#include "store/sg_node.h"

#include <inttypes.h>
#include <sg_scripts.h>


#define SG_CREDIT_KEYS "credits reservations"

/* The first two arguments of balance.lua, for json_pack()'s "II". */
#define sg_balance_args(workspace)                                             \
    (json_int_t) sg_monthly_credits(workspace),                                \
        (json_int_t) (workspace)->billing_day

#define sg_balance_name(workspace) ((sg_name_t){ (workspace), UINT64_MAX })


static sg_script_t sg_balance_script = { SG_SCRIPT_BALANCE };
static sg_script_t sg_ceilings_script = { SG_SCRIPT_CEILINGS };
static sg_script_t sg_period_end_script = { SG_SCRIPT_PERIOD_END };


/*
 * The node's copy of the balance, or else a full one that lasts for the billing
 * month.
 */
static sg_window_t
sg_credits_copy(const sg_workspace_t *workspace, uint64_t now)
{
    int64_t     time;
    sg_period_t period;
    sg_window_t balance;

    balance = sg_table_get(&sg_node.zone->callers,
                           sg_balance_name(workspace->fingerprint), now);

    if (balance.expires) {
        return balance;
    }

    time = sg_node_time(workspace->id, now);
    period = sg_billing_period(time / 1000, (int) workspace->billing_day);

    return (sg_window_t){ workspace->limits.monthly_credits
                              + workspace->limits.overage_credits,
                          now + (period.end * 1000 - time) };
}


static void
sg_credits_keep(const sg_workspace_t *workspace, int64_t balance,
                uint64_t expires, uint64_t now)
{
    sg_assert_only(sg_node.zone->dirty);

    (void) sg_table_put(&sg_node.zone->callers,
                        sg_balance_name(workspace->fingerprint),
                        (sg_window_t){ ngx_max(balance, 0), expires }, now);
}


int64_t
sg_credits_known(const sg_workspace_t *workspace, int64_t *resets_at,
                 uint64_t now)
{
    sg_window_t balance = sg_credits_copy(workspace, now);
    uint64_t    end = sg_node_time(workspace->id, balance.expires);

    /* Periods end at midnight, so rounding takes out the clock's error. */

    *resets_at = (int64_t) ((end + SG_DAY / 2) / SG_DAY * (SG_DAY / 1000));

    return (int64_t) balance.count;
}


void
sg_credits_remember(const sg_workspace_t *workspace, int64_t balance,
                    int64_t resets_at, uint64_t now)
{
    int64_t left = resets_at * 1000 - sg_node_time(workspace->id, now);

    sg_credits_keep(workspace, balance, now + ngx_max(left, 1), now);
}


void
sg_credits_spend(const sg_workspace_t *workspace, int64_t cost, uint64_t now)
{
    sg_window_t balance = sg_credits_copy(workspace, now);

    sg_credits_keep(workspace, (int64_t) balance.count - cost, balance.expires,
                    now);
}


void
sg_credits_adjust(uint64_t workspace, int64_t change, uint64_t now)
{
    sg_window_t balance;

    sg_assert_only(sg_node.zone->dirty);

    balance = sg_table_get(&sg_node.zone->callers, sg_balance_name(workspace),
                           now);
    balance.count = ngx_max((int64_t) balance.count + change, 0);

    (void) sg_table_put(&sg_node.zone->callers, sg_balance_name(workspace),
                        balance, now);
}


ngx_int_t
sg_credits_show(sg_store_call_t *call, const sg_workspace_t *workspace)
{
    return sg_store_call_send(
        call, &sg_balance_script, workspace->id, SG_CREDIT_KEYS,
        json_pack("[IIs]", sg_balance_args(workspace), "show"));
}


bool
sg_credits_are_used_up(sg_store_call_t *call, const sg_workspace_t *workspace)
{
    int64_t limit = sg_result_number(call, SG_BALANCE_COVERED)
                    + sg_result_number(call, SG_BALANCE_ADDED);

    return sg_result_number(call, SG_BALANCE_LEFT) == 0
           && sg_result_number(call, SG_BALANCE_USED)
                      + sg_result_number(call, SG_BALANCE_RESERVED)
                  >= ngx_max(limit, 0) + workspace->limits.overage_credits;
}


/* "kind" keeps the receipts of two operations apart. */
static ngx_int_t
sg_credits_change(sg_store_call_t *call, sg_str_t workspace, const char *kind,
                  sg_str_t receipt, json_t *args)
{
    char        keys[160] = SG_CREDIT_KEYS " changes";
    char        hex[SG_DIGEST_HEX_LEN + 1];
    sg_digest_t digest;

    if (receipt.len) {
        digest = sg_digest(receipt);
        sg_digest_hex(&digest, hex);
        ngx_sprintf((u_char *) keys, SG_CREDIT_KEYS " changes receipt:%s%s%Z",
                    kind, hex);
    }

    return sg_store_call_send(call, &sg_balance_script, workspace, keys, args);
}


ngx_int_t
sg_credits_add(sg_store_call_t *call, const sg_workspace_t *workspace,
               int64_t credits, sg_str_t receipt)
{
    json_t *args = json_pack("[IIsiI]", sg_balance_args(workspace), "add",
                             sg_node.conf->history.days > 0,
                             (json_int_t) credits);

    return sg_credits_change(call, workspace->id, "", receipt, args);
}


ngx_int_t
sg_credits_set(sg_store_call_t *call, const sg_workspace_t *workspace,
               const sg_credit_figures_t *figures, sg_str_t receipt)
{
    json_t *args = json_pack(
        "[IIsiIIII]", sg_balance_args(workspace),
        figures->restored ? "restore" : "set", sg_node.conf->history.days > 0,
        (json_int_t) figures->starts, (json_int_t) figures->used,
        (json_int_t) figures->added, (json_int_t) figures->covered);

    return sg_credits_change(call, workspace->id, "set:", receipt, args);
}


ngx_int_t
sg_credits_show_ceilings(sg_store_call_t *call, const sg_workspace_t *workspace,
                         const sg_ceilings_t *ceilings, size_t n)
{
    size_t  i, k;
    json_t *args = json_pack("[II]", sg_balance_args(workspace));

    for (i = 0; i < n; i++) {
        for (k = 0; k < SG_CEILINGS_MAX; k++) {
            (void) json_array_append_new(
                args, json_sprintf("%016" PRIx64, ceilings[i].ceiling[k].id));
        }
    }

    return sg_store_call_send(call, &sg_ceilings_script, workspace->id,
                              SG_CREDIT_KEYS " ceilings", args);
}


ngx_int_t
sg_credits_period_end(sg_store_call_t *call, sg_str_t workspace,
                      int64_t billing_day)
{
    return sg_store_call_send(call, &sg_period_end_script, workspace, "credits",
                              json_pack("[I]", (json_int_t) billing_day));
}


ngx_int_t
sg_credits_forget(sg_store_call_t *call, sg_str_t workspace)
{
    return sg_store_call_send(
        call, &sg_balance_script, workspace,
        SG_CREDIT_KEYS " ceilings changes events outbox " SG_HISTORY_KEY_NAMES
                       " " SG_REPEATS_KEY_NAMES " deleted",
        json_pack("[iis]", 0, 0, "forget"));
}
