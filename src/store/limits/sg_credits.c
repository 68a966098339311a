#include "store/limits/sg_credits.h"

#include "core/base/sg_assert.h"
#include "store/sg_node.h"

#include <sg_scripts.h>


#define SG_CREDIT_KEYS "credits reservations"

/* The first two arguments of balance.lua, for json_pack()'s "II". */
#define sg_balance_args(workspace)                                             \
    (json_int_t)(workspace)->limits.monthly_credits,                           \
        (json_int_t) sg_credits_period(workspace).start

#define sg_balance_name(workspace) ((sg_name_t){ (workspace), UINT64_MAX })


static sg_script_t sg_balance_script = { SG_SCRIPT_BALANCE };


sg_period_t
sg_credits_period(const sg_workspace_t *workspace)
{
    static sg_period_t periods[32]; /* a cache, by billing day */

    time_t       now = ngx_time();
    sg_period_t *period;

    /* With a start of 0, no script begins a new period. */

    if (!sg_assert((uint64_t) workspace->billing_day < sg_countof(periods))) {
        return (sg_period_t){ 0, now };
    }

    period = &periods[workspace->billing_day];

    if (now < period->start || now >= period->end) {
        *period = sg_billing_period(now, (int) workspace->billing_day);
    }

    return *period;
}


int64_t
sg_credits_known(const sg_workspace_t *workspace, uint64_t now)
{
    sg_window_t balance;

    balance = sg_table_get(&sg_node.zone->callers,
                           sg_balance_name(workspace->fingerprint), now);

    return balance.expires ? (int64_t) balance.count
                           : workspace->limits.monthly_credits;
}


void
sg_credits_remember(const sg_workspace_t *workspace, int64_t balance,
                    uint64_t now)
{
    uint64_t left = (sg_credits_period(workspace).end - ngx_time()) * 1000;

    sg_assert_only(sg_node.zone->dirty);

    (void) sg_table_put(&sg_node.zone->callers,
                        sg_balance_name(workspace->fingerprint),
                        (sg_window_t){ ngx_max(balance, 0), now + left }, now);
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


ngx_int_t
sg_credits_add(sg_store_call_t *call, const sg_workspace_t *workspace,
               int64_t credits, sg_str_t receipt)
{
    char        keys[128] = SG_CREDIT_KEYS, hex[SG_DIGEST_HEX_LEN + 1];
    sg_digest_t digest;

    if (receipt.len) {
        digest = sg_digest(receipt);
        sg_digest_hex(&digest, hex);
        ngx_sprintf((u_char *) keys, SG_CREDIT_KEYS " receipt:%s%Z", hex);
    }

    return sg_store_call_send(call, &sg_balance_script, workspace->id, keys,
                              json_pack("[IIsI]", sg_balance_args(workspace),
                                        "add", (json_int_t) credits));
}


ngx_int_t
sg_credits_set(sg_store_call_t *call, const sg_workspace_t *workspace,
               int64_t period, int64_t used, int64_t added)
{
    return sg_store_call_send(
        call, &sg_balance_script, workspace->id, SG_CREDIT_KEYS,
        json_pack("[IIsIII]", sg_balance_args(workspace), "set",
                  (json_int_t) period, (json_int_t) used, (json_int_t) added));
}


ngx_int_t
sg_credits_forget(sg_store_call_t *call, sg_str_t workspace)
{
    return sg_store_call_send(call, &sg_balance_script, workspace,
                              SG_CREDIT_KEYS,
                              json_pack("[iis]", 0, 0, "forget"));
}
