#include "store/limits/sg_remote.h"

#include "core/base/sg_free_list.h"
#include "store/limits/sg_credits.h"
#include "store/limits/sg_lease.h"
#include "store/limits/sg_local.h"
#include "store/penalties/sg_blocks.h"
#include "store/sg_counters.h"
#include "store/sg_layout.h"
#include "store/sg_node.h"

#include <sg_scripts.h>


#define SG_MAX_ADDRESS_CALLS 1024 /* calls at a time */


/* As the scripts number them. */
typedef enum {
    SG_OUTCOME_PASSED,
    SG_OUTCOME_SPENT,
    SG_OUTCOME_BUSY,
    SG_OUTCOME_BLOCKED,
    SG_OUTCOME_PAUSED,
    SG_OUTCOME_EXHAUSTED,
    SG_OUTCOME_BATCH,
    SG_OUTCOMES
} sg_outcome_e;

typedef enum {
    SG_REPLY_OUTCOME,
    SG_REPLY_IN_USE,
    SG_REPLY_CREDITS,
    SG_REPLY_WAIT,
    SG_REPLY_WINDOWS
} sg_reply_e;

/* Lives outside the request, which may end first. */
typedef struct {
    sg_redis_call_t call;
    sg_waiter_t    *waiter;
    sg_lease_t     *lease;
    uint64_t        asked; /* in microseconds */
    ngx_str_t       hosts; /* as the script takes them */
} sg_admit_call_t;


static sg_script_t sg_admit_address_script = {
    .source = SG_LUA_CLOCK SG_LUA_WINDOWS SG_LUA_BOUNDED SG_LUA_SET_BLOCK
        SG_LUA_ADMIT_ADDRESS
};


static sg_free_list_t sg_free_admit_calls;
static ngx_uint_t     sg_address_calls;


/* Their fingerprints in hexadecimal, which are kept for another attempt. */
static bool
sg_remote_list_hosts(sg_admit_call_t *admit, const sg_hosts_t *hosts)
{
    size_t  i;
    u_char *p;

    if (hosts == NULL || admit->hosts.data) {
        return true;
    }

    p = ngx_alloc(16 * hosts->n, ngx_cycle->log);
    if (p == NULL) {
        return false;
    }

    admit->hosts = (ngx_str_t){ 16 * hosts->n, p };

    for (i = 0; i < hosts->n; i++) {
        p = ngx_sprintf(p, "%016xL", hosts->fingerprint[i]);
    }

    return true;
}


/* The slots that this node knows to be taken, or kept for those in line. */
static int64_t
sg_remote_slots_held(const sg_claim_t *claim)
{
    int64_t held;

    sg_zone_enter(sg_node.zone);
    held = sg_local_must_wait(claim)
               ? claim->concurrency
               : (int64_t) sg_lease_table_in_use(
                   &sg_node.zone->leases, claim->key->workspace->fingerprint);
    sg_zone_unlock(sg_node.zone);

    return held;
}


static void
sg_remote_add_keys(const sg_claim_t *claim, sg_command_t *cmd)
{
    u_char   id[2 * SG_ID_MAX + 1], *end = sg_put(id, claim->key->id);
    sg_str_t tag = claim->key->workspace->id;

    if (claim->budget) {
        end = ngx_sprintf(end, "/%V", &claim->budget->name);
    }

    sg_layout_key(cmd, tag, claim->key->is_user ? "user" : "key",
                  sg_str(id, end - id));
    sg_layout_plain_key(cmd, tag, "leases");

    if (claim->priced) {
        sg_layout_credit_keys(cmd, tag);
    }

    if (claim->queue_policy || claim->hosts || sg_node.conf->batches) {
        sg_layout_plain_key(cmd, tag, "line");
        sg_layout_plain_key(cmd, tag, "pauses");
    }

    if (sg_node.conf->batches) {
        sg_layout_plain_key(cmd, tag, "batch");
    }
}


static void
sg_remote_encode_caller(sg_admit_call_t *admit, const sg_claim_t *claim,
                        sg_command_t *cmd)
{
    size_t                nrates = claim->rates ? claim->rates->n : 0;
    u_char                operation[SG_OPERATION_SIZE], *p = operation;
    ngx_uint_t            before = cmd->nkeys;
    const sg_workspace_t *workspace = claim->key->workspace;

    sg_remote_add_keys(claim, cmd);

    *p++ = SG_OPERATION_ADMIT;
    *p++ = cmd->nkeys - before;
    p = sg_pack_number(p, (int64_t) admit->call.deadline);
    p = sg_pack_number(p, (int64_t) sg_node.conf->lease_ttl);
    p = sg_pack_number(p, claim->slot ? claim->concurrency : -1);
    p = sg_pack_number(p, claim->slot ? sg_remote_slots_held(claim) : 0);
    p = sg_pack_number(p, claim->queue_policy);
    p = sg_pack_number(p,
                       claim->priced ? workspace->limits.monthly_credits : -1);
    p = sg_pack_number(p,
                       claim->priced ? sg_credits_period(workspace).start : 0);
    p = sg_pack_number(p, claim->cost);
    p = claim->reserve ? sg_pack_digits(p, claim->cost)
                       : sg_pack_text(p, sg_literal(""));
    p = sg_pack_lease_id(p, admit->lease ? admit->lease->record->serial : 0);
    p = sg_pack_text(p, admit->hosts.len == 16 ? claim->host : sg_literal(""));
    *p++ = nrates * SG_PACKED_RATE;
    p = sg_pack_rates(p, nrates ? claim->rates->rate : NULL, nrates);

    sg_command_join(
        cmd,
        (sg_str_t[]){ sg_str(operation, p - operation), sg_view(admit->hosts) },
        2);
}


/* The block that the script is told about. */
static sg_block_e
sg_remote_block(const sg_claim_t *claim)
{
    return claim->offence    ? claim->offence
           : claim->lockable ? SG_BLOCK_LOCKOUT
                             : SG_BLOCK_NONE;
}


static void
sg_remote_encode_address(const sg_claim_t *claim, sg_command_t *cmd)
{
    char                buf[SG_NETWORK_TEXT_SIZE];
    sg_str_t            network;
    sg_block_e          block = sg_remote_block(claim);
    const sg_penalty_t *penalty = sg_blocks_penalty(block);

    network = sg_network_text(claim->network, buf);

    sg_blocks_add_keys(cmd);

    sg_command_printf(cmd, claim->budget ? "%V /%V" : "%V", &network,
                      claim->budget ? &claim->budget->name : NULL);
    sg_layout_rates(cmd, claim->rates ? claim->rates->rate : NULL,
                    claim->rates ? claim->rates->n : 0);

    if (block == SG_BLOCK_NONE) {
        sg_command_add(cmd, sg_literal(""));
        return;
    }

    sg_blocks_add_name(cmd, block, claim->network);
    sg_layout_rates(cmd, &penalty->rate, claim->offence != SG_BLOCK_NONE);
    sg_command_number(cmd, penalty->duration);
}


static bool
sg_remote_encode(sg_redis_call_t *call, sg_command_t *cmd)
{
    sg_admit_call_t *admit = (sg_admit_call_t *) call;
    sg_admission_t  *admission = (sg_admission_t *) admit->waiter;

    if (admission == NULL
        || !sg_remote_list_hosts(admit, admission->claim.hosts)
        || (admit->lease
            && sg_node_is_recovering(sg_claim_tag(&admission->claim))))
    {
        return false;
    }

    if (admission->claim.key) {
        sg_remote_encode_caller(admit, &admission->claim, cmd);

    } else {
        sg_remote_encode_address(&admission->claim, cmd);
    }

    return true;
}


static void
sg_remote_read_windows(const sg_claim_t *claim, sg_str_t reply,
                       sg_verdict_t *verdict, uint64_t now)
{
    size_t      i;
    sg_window_t windows[SG_RATES_MAX];

    for (i = 0; i < claim->rates->n; i++) {
        windows[i].count = sg_unpack_number(reply, SG_REPLY_WINDOWS + 2 * i);
        windows[i].expires = now
                             + sg_unpack_number(reply,
                                                SG_REPLY_WINDOWS + 2 * i + 1);
    }

    /* They are as they were before. */
    if (verdict->charged) {
        (void) sg_windows_charge(windows, claim->rates, now);
    }

    verdict->quota = sg_windows_quota(windows, claim->rates, now);

    sg_local_remember(claim, windows, now);
}


static uint64_t
sg_remote_outcome(sg_str_t reply)
{
    return reply.len < sizeof(double)
               ? SG_OUTCOMES
               : sg_unpack_number(reply, SG_REPLY_OUTCOME);
}


static bool
sg_remote_read(const sg_claim_t *claim, sg_lease_t *lease, sg_str_t reply,
               sg_verdict_t *verdict)
{
    static const sg_code_e codes[SG_OUTCOMES] = {
        [SG_OUTCOME_SPENT] = SG_RATE_LIMIT_EXCEEDED,
        [SG_OUTCOME_BUSY] = SG_CONCURRENCY_LIMIT_EXCEEDED,
        [SG_OUTCOME_BLOCKED] = SG_RATE_LIMIT_EXCEEDED,
        [SG_OUTCOME_PAUSED] = SG_DOMAIN_PAUSED,
        [SG_OUTCOME_EXHAUSTED] = SG_CREDITS_EXHAUSTED,
        [SG_OUTCOME_BATCH] = SG_CONCURRENCY_LIMIT_EXCEEDED,
    };

    size_t   nwindows;
    uint64_t now, outcome;

    outcome = sg_remote_outcome(reply);
    nwindows = claim->rates && outcome != SG_OUTCOME_BLOCKED ? claim->rates->n
                                                             : 0;

    if (outcome >= SG_OUTCOMES
        || reply.len != (SG_REPLY_WINDOWS + 2 * nwindows) * sizeof(double))
    {
        return false;
    }

    verdict->code = codes[outcome];
    verdict->batch = outcome == SG_OUTCOME_BATCH;
    verdict->charged = nwindows && outcome != SG_OUTCOME_SPENT;
    verdict->in_use = sg_unpack_number(reply, SG_REPLY_IN_USE);
    verdict->credits = sg_unpack_number(reply, SG_REPLY_CREDITS);
    verdict->retry_after = sg_unpack_number(reply, SG_REPLY_WAIT);

    now = sg_zone_lock(sg_node.zone);

    if (nwindows) {
        sg_remote_read_windows(claim, reply, verdict, now);
    }

    if (claim->key == NULL && verdict->retry_after) {
        sg_blocks_set(sg_remote_block(claim), claim->network,
                      verdict->retry_after, now);
    }

    if (claim->key && verdict->credits != SG_UNKNOWN) {
        sg_credits_remember(claim->key->workspace, verdict->credits, now);
    }

    if (outcome == SG_OUTCOME_PASSED && lease && claim->slot) {
        (void) sg_lease_table_occupy(&sg_node.zone->leases, lease->record);
    }

    sg_zone_unlock(sg_node.zone);

    if (outcome == SG_OUTCOME_SPENT) {
        verdict->retry_after = ngx_max(verdict->retry_after,
                                       verdict->quota.reset);
    }

    return true;
}


static void
sg_remote_done(sg_redis_call_t *call, redisReply *reply)
{
    sg_admit_call_t *admit = (sg_admit_call_t *) call;
    sg_admission_t  *admission = (sg_admission_t *) admit->waiter;
    sg_lease_t      *lease = admit->lease;

    sg_str_t packed = reply && reply->type == REDIS_REPLY_STRING
                          ? sg_str(reply->str, reply->len)
                          : sg_literal("");

    sg_address_calls -= call->script == &sg_admit_address_script;

    if (reply) {
        sg_counters_observe(SG_TIME_REDIS, sg_now_us() - admit->asked);
    }

    if (lease) {
        lease->in_redis = packed.len
                              ? sg_remote_outcome(packed) == SG_OUTCOME_PASSED
                              : call->sent;
    }

    if (admission == NULL) {
        if (lease) {
            (void) sg_lease_release(lease, 0, NULL);
        }

    } else if (sg_remote_read(&admission->claim, lease, packed,
                              &admission->verdict))
    {
        sg_lease_decided(lease, &admission->verdict, true);

    } else {
        sg_local_admit(&admission->claim, lease, &admission->verdict);
    }

    sg_waiter_wake(admit->waiter);

    ngx_free(admit->hosts.data);
    sg_free_list_put(&sg_free_admit_calls, admit);
}


bool
sg_remote_admit(sg_admission_t *admission, sg_lease_t *lease)
{
    sg_claim_t      *claim = &admission->claim;
    sg_admit_call_t *admit;

    /* A flood of strangers must not keep customers waiting on the same link. */

    if (claim->key == NULL && sg_address_calls >= SG_MAX_ADDRESS_CALLS) {
        return false;
    }

    admit = sg_free_list_get(&sg_free_admit_calls, sizeof(sg_admit_call_t));
    if (admit == NULL) {
        return false;
    }

    admit->lease = lease;
    ngx_str_null(&admit->hosts);
    admit->asked = sg_now_us();
    admit->call = (sg_redis_call_t){
        .script = claim->key ? &sg_multi_op_script : &sg_admit_address_script,
        .encode = sg_remote_encode,
        .done = sg_remote_done,
    };

    if (!sg_redis_submit(sg_node.redis, sg_claim_tag(claim), &admit->call)) {
        sg_free_list_put(&sg_free_admit_calls, admit);
        return false;
    }

    sg_address_calls += claim->key == NULL;

    sg_waiter_attach(&admission->waiter, &admit->waiter);

    return true;
}
