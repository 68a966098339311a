#include "store/limits/sg_remote.h"

#include "core/base/sg_assert.h"
#include "core/base/sg_free_list.h"
#include "nginx_hooks/sg_debug.h"
#include "store/limits/sg_ceilings.h"
#include "store/limits/sg_credits.h"
#include "store/limits/sg_lease.h"
#include "store/limits/sg_local.h"
#include "store/limits/sg_multi_op.h"
#include "store/limits/sg_queue_order.h"
#include "store/penalties/sg_blocks.h"
#include "store/sg_counters.h"
#include "store/sg_layout.h"
#include "store/sg_node.h"

#include <sg_scripts.h>


#define SG_MAX_ADDRESS_CALLS 1024 /* calls at a time */


/*
 * An admit call is allocated outside the request's pool: the request may end
 * first.
 */
typedef struct {
    sg_redis_call_t call;
    sg_waiter_t    *waiter;
    sg_lease_t     *lease;
    uint64_t        submitted_us;
    ngx_str_t       hosts; /* their fingerprints, as admit.lua takes them */
} sg_admit_call_t;

/* Where the texts of an admission's values are, until they are packed. */
typedef struct {
    u_char asked[SG_QUEUE_ASKED_SIZE];
    u_char ids[SG_CEILINGS_TEXT_SIZE];
    u_char limits[SG_CEILINGS_TEXT_SIZE];
    u_char repeat[SG_REPEAT_TEXT_SIZE];
} sg_admit_texts_t;


static sg_script_t sg_admit_address_script = { SG_SCRIPT_ADMIT_ADDRESS };


static sg_free_list_t sg_free_admit_calls;
static ngx_uint_t     sg_address_calls;


/*
 * Writes the hosts' fingerprints in hexadecimal.  They are kept in case the
 * call is sent again.  Returns false without memory.
 */
static bool
sg_remote_list_hosts(sg_admit_call_t *admit, const sg_hosts_t *hosts)
{
    size_t  i;
    u_char *p;

    if (hosts == NULL || admit->hosts.data) {
        return true;
    }

    p = ngx_alloc(SG_HOST_ID_LEN * hosts->n, ngx_cycle->log);
    if (p == NULL) {
        return false;
    }

    admit->hosts = (ngx_str_t){ SG_HOST_ID_LEN * hosts->n, p };

    for (i = 0; i < hosts->n; i++) {
        p = ngx_sprintf(p, "%016xL", hosts->fingerprint[i]);
    }

    return true;
}


/*
 * Each of the next four adds a part of the claim: its keys and features to the
 * command, and its values.
 */

static void
sg_remote_add_windows(const sg_claim_t *claim, sg_command_t *cmd,
                      sg_admit_values_t *values)
{
    u_char   id[2 * SG_ID_MAX + 1], *end = sg_put(id, claim->key->id);
    sg_str_t tag = claim->key->workspace->id;

    if (claim->budget) {
        *end++ = '/';
        end = sg_put(end, claim->budget->name);
    }

    sg_layout_key(cmd, tag, claim->key->is_user ? "user" : "key",
                  sg_str(id, end - id));

    values->budget_key = cmd->nkeys;
    values->rates = (sg_packed_rates_t){ claim->rates->rate, claim->own_rates };

    if (sg_claim_has_workspace_rates(claim)) {
        values->windows_key = sg_operation_key(cmd, tag, "windows");
        values->workspace_rates = (sg_packed_rates_t){
            claim->rates->rate + claim->own_rates,
            claim->rates->n - claim->own_rates
        };
    }
}


/* That includes what this node knows of the slots and its wait list. */
static void
sg_remote_add_slots(const sg_claim_t *claim, sg_command_t *cmd,
                    sg_admit_values_t *values, sg_admit_texts_t *texts)
{
    sg_queue_ahead_t ahead;

    sg_zone_lock(sg_node.zone);

    values->held = (int64_t) sg_lease_table_in_use(
        &sg_node.zone->leases, claim->key->workspace->fingerprint);
    ahead = sg_queue_ask(claim, values->lease, texts->asked);

    sg_zone_unlock(sg_node.zone);

    values->slots = sg_claim_slots(claim);
    values->concurrency = claim->concurrency;

    if (claim->queue_policy != SG_QUEUE_IGNORE) {
        cmd->features |= SG_FEATURE_QUEUE;

        values->wait_list_key = sg_operation_key(cmd, claim->key->workspace->id,
                                                 "line");
        values->queue_policy = claim->queue_policy;
        values->earlier = ahead.slots;
        values->asked = ahead.asked;
    }
}


static void
sg_remote_add_credits(const sg_claim_t *claim, sg_command_t *cmd,
                      sg_admit_values_t *values, sg_admit_texts_t *texts)
{
    const sg_key_t *key = claim->key;
    sg_str_t        tag = key->workspace->id;

    cmd->features |= SG_FEATURE_CREDITS;

    values->credits_key = sg_operation_key(cmd, tag, "credits");
    values->reservations_key = sg_operation_key(cmd, tag, "reservations");
    values->monthly = sg_monthly_credits(key->workspace);
    values->overage = key->workspace->limits.overage_credits;
    values->day = key->workspace->billing_day;
    values->cost = claim->cost;
    values->reserved = claim->reserve ? claim->cost : -1;

    if (key->ceilings) {
        values->ceilings_key = sg_operation_key(cmd, tag, "ceilings");
        values->ceiling_ids = sg_ceilings_ids(key->ceilings, texts->ids);
        values->ceiling_limits = sg_ceilings_limits(key->ceilings,
                                                    texts->limits);
    }

    if (claim->repeat) {
        values->repeats_key = sg_operation_key(cmd, tag, "repeats");
        values->repeat_ends_key = sg_operation_key(cmd, tag, "repeats:ends");
        values->repeat_claim = sg_repeats_claim_text(claim->repeat,
                                                     texts->repeat);
    }
}


static void
sg_remote_add_pauses(const sg_claim_t *claim, sg_command_t *cmd,
                     sg_admit_values_t *values)
{
    values->pauses_key = sg_operation_key(cmd, claim->key->workspace->id,
                                          "pauses");

    if (claim->hosts->n == 1) {
        values->host = claim->host;
    }
}


static void
sg_remote_encode_caller(sg_admit_call_t *admit, const sg_claim_t *claim,
                        sg_command_t *cmd)
{
    u_char           operation[SG_OPERATION_SIZE + sizeof(sg_admit_texts_t)];
    u_char          *p = operation;
    sg_str_t         tag = claim->key->workspace->id;
    sg_admit_texts_t texts;

    sg_admit_values_t values = {
        .deadline = (int64_t) admit->call.deadline,
        .lease = admit->lease ? admit->lease->record->serial : 0,
        .ttl = (int64_t) sg_node.conf->lease_ttl,
    };

    cmd->features |= SG_FEATURE_ADMIT;

    /* A cluster routes the call by its keys, so it always has this one. */

    values.leases_key = sg_operation_key(cmd, tag, "leases");

    if (sg_node.conf->batches) {
        values.batch_key = sg_operation_key(cmd, tag, "batch");
    }

    if (claim->rates) {
        sg_remote_add_windows(claim, cmd, &values);
    }

    if (claim->slots) {
        sg_remote_add_slots(claim, cmd, &values, &texts);
    }

    if (claim->priced) {
        sg_remote_add_credits(claim, cmd, &values, &texts);
    }

    if (admit->hosts.len) {
        sg_remote_add_pauses(claim, cmd, &values);
    }

    *p++ = SG_OPERATION_ADMIT;

    SG_ADMIT_VALUES(SG_PACK)

    if (values.wait_list_key) {
        SG_QUEUE_VALUES(SG_PACK)
    }

    if (values.credits_key) {
        SG_CREDIT_VALUES(SG_PACK)
    }

    if (values.windows_key || values.ceilings_key || values.repeats_key
        || values.pauses_key)
    {
        SG_OTHER_VALUES(SG_PACK)
    }

    sg_command_join(
        cmd,
        (sg_str_t[]){ sg_str(operation, p - operation), sg_view(admit->hosts) },
        2);
}


/*
 * The kind of block that admit_address.lua checks, and counts an offence
 * toward.
 */
static sg_block_e
sg_remote_block(const sg_claim_t *claim)
{
    if (claim->offence) {
        return claim->offence;
    }

    return claim->lockable ? SG_BLOCK_LOCKOUT : SG_BLOCK_NONE;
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

    if (claim->budget) {
        sg_command_printf(cmd, "%V /%V", &network, &claim->budget->name);

    } else {
        sg_command_printf(cmd, "%V", &network);
    }

    if (claim->rates) {
        sg_command_rates(cmd, claim->rates->rate, claim->rates->n);

    } else {
        sg_command_rates(cmd, NULL, 0);
    }

    if (block == SG_BLOCK_NONE) {
        sg_command_add(cmd, sg_literal(""));
        return;
    }

    sg_blocks_add_name(cmd, block, claim->network);
    sg_command_rates(cmd, &penalty->rate, claim->offence != SG_BLOCK_NONE);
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
sg_remote_read_windows(const sg_claim_t *claim, sg_str_t report,
                       sg_verdict_t *verdict, uint64_t now)
{
    size_t      i;
    sg_window_t windows[SG_WINDOWS_MAX];

    for (i = 0; i < claim->rates->n; i++) {
        windows[i].count = sg_unpack_number(&report);
        windows[i].expires = now + sg_unpack_number(&report);
    }

    /* The report has the windows as they were before this request. */
    if (verdict->charged) {
        (void) sg_windows_charge(windows, claim->rates, now);
    }

    verdict->quota = sg_windows_quota(windows, claim->rates, now);

    sg_local_remember(claim, windows, now);
}


/*
 * Takes the reply from *packed.  If that is too short, its outcome is not
 * valid.
 */
static sg_admit_reply_t
sg_remote_unpack(sg_str_t *packed)
{
    uint8_t form = packed->len ? packed->data[0] : SG_ADMIT_OUTCOMES;

    sg_admit_reply_t reply = { .outcome = SG_ADMIT_OUTCOMES,
                               .left = SG_UNKNOWN,
                               .key_left = SG_UNKNOWN };

    if (form == SG_ADMIT_PASSED_SHORT) {
        if (packed->len >= SG_PACKED_SIZE(SG_SHORT_REPLY)) {
            SG_SHORT_REPLY(SG_UNPACK)
            reply.outcome = SG_ADMIT_PASSED;
        }

    } else if (form == SG_ADMIT_PASSED_PRICED) {
        if (packed->len >= SG_PACKED_SIZE(SG_PRICED_REPLY)) {
            SG_PRICED_REPLY(SG_UNPACK)
            reply.outcome = SG_ADMIT_PASSED;
        }

    } else if (packed->len >= SG_PACKED_SIZE(SG_ADMIT_REPLY)) {
        SG_ADMIT_REPLY(SG_UNPACK)
    }

    return reply;
}


/* Whether the script has kept to the claim's limits in letting it pass. */
static bool
sg_remote_is_within_limits(const sg_claim_t *claim, const sg_verdict_t *verdict)
{
    return sg_assert(!claim->slots || verdict->in_use <= claim->concurrency)
           && sg_assert(!claim->reserve || verdict->credits >= 0);
}


static void
sg_remote_make_verdict(const sg_admit_reply_t *reply, sg_verdict_t *verdict)
{
    static const sg_code_e codes[SG_ADMIT_OUTCOMES] = {
        [SG_ADMIT_OVER_RATE] = SG_RATE_LIMIT_EXCEEDED,
        [SG_ADMIT_NO_SLOT] = SG_CONCURRENCY_LIMIT_EXCEEDED,
        [SG_ADMIT_LOCKED_OUT] = SG_RATE_LIMIT_EXCEEDED,
        [SG_ADMIT_PAUSED] = SG_DOMAIN_PAUSED,
        [SG_ADMIT_NO_CREDITS] = SG_CREDITS_EXHAUSTED,
        [SG_ADMIT_NO_SLOT_IN_BATCH] = SG_CONCURRENCY_LIMIT_EXCEEDED,
        [SG_ADMIT_CREDITS_RESERVED] = SG_CREDITS_EXHAUSTED,
        [SG_ADMIT_NO_KEY_CREDITS] = SG_CREDITS_EXHAUSTED,
        [SG_ADMIT_KEY_CREDITS_RESERVED] = SG_CREDITS_EXHAUSTED,
        [SG_ADMIT_IN_PROGRESS] = SG_REQUEST_IN_PROGRESS,
        [SG_ADMIT_KEY_MISMATCH] = SG_IDEMPOTENCY_MISMATCH,
        [SG_ADMIT_JOB_STARTED] = SG_JOB_ALREADY_STARTED,
    };

    int64_t outcome = reply->outcome;

    verdict->code = codes[outcome];
    verdict->batch_running = outcome == SG_ADMIT_NO_SLOT_IN_BATCH;
    verdict->credits_reserved = outcome == SG_ADMIT_CREDITS_RESERVED
                                || outcome == SG_ADMIT_KEY_CREDITS_RESERVED;
    verdict->over_ceiling = outcome == SG_ADMIT_NO_KEY_CREDITS
                            || outcome == SG_ADMIT_KEY_CREDITS_RESERVED;
    verdict->batch_slots = reply->batch_slots;
    verdict->waived = reply->waived;
    verdict->in_use = reply->in_use;
    verdict->spare = reply->spare;
    verdict->slots_kept = reply->entries > 0;
    verdict->credits = reply->left;
    verdict->key_credits = reply->key_left;
    verdict->added = reply->added;
    verdict->resets_at = reply->resets_at;
    verdict->retry_after = reply->wait;
}


/*
 * Makes the verdict of a reply, and keeps in shared memory what the reply says
 * about windows, blocks and credits.  False if the reply is not a valid one.
 */
static bool
sg_remote_read(const sg_claim_t *claim, sg_lease_t *lease,
               const sg_admit_reply_t *reply, sg_str_t report,
               sg_verdict_t *verdict)
{
    size_t   nwindows = 0;
    uint64_t now, outcome = reply->outcome;

    if (claim->rates && outcome != SG_ADMIT_LOCKED_OUT) {
        nwindows = claim->rates->n;
    }

    if (outcome == SG_ADMIT_JOB_STARTED) {
        sg_repeats_take_job(claim->repeat, &report,
                            2 * nwindows * sizeof(double));
    }

    if (outcome >= SG_ADMIT_OUTCOMES
        || report.len != 2 * nwindows * sizeof(double)) {
        return false;
    }

    sg_remote_make_verdict(reply, verdict);
    verdict->charged = nwindows && outcome != SG_ADMIT_OVER_RATE;

    if (verdict->code == SG_PASSED
        && !sg_remote_is_within_limits(claim, verdict)) {
        verdict->code = SG_GATE_UNAVAILABLE;
    }

    now = sg_zone_lock_now(sg_node.zone);

    if (nwindows) {
        sg_remote_read_windows(claim, report, verdict, now);
    }

    if (claim->key == NULL && verdict->retry_after) {
        sg_blocks_set(sg_remote_block(claim), claim->network,
                      verdict->retry_after, now);
    }

    if (verdict->credits != SG_UNKNOWN && claim->key
        && sg_is_metered(claim->key->workspace))
    {
        sg_credits_remember(claim->key->workspace, verdict->credits,
                            verdict->resets_at, now);
    }

    if (verdict->code == SG_PASSED && lease && claim->slots) {
        (void) sg_lease_table_occupy(&sg_node.zone->leases, lease->record);
    }

    sg_zone_unlock(sg_node.zone);

    if (outcome == SG_ADMIT_OVER_RATE) {
        verdict->retry_after = ngx_max(verdict->retry_after,
                                       verdict->quota.reset);
    }

    return true;
}


static void
sg_remote_done(sg_redis_call_t *call, redisReply *raw)
{
    sg_str_t         packed = sg_literal("");
    sg_admit_call_t *admit = (sg_admit_call_t *) call;
    sg_admission_t  *admission = (sg_admission_t *) admit->waiter;
    sg_lease_t      *lease = admit->lease;
    sg_admit_reply_t reply;

    sg_address_calls -= call->script == &sg_admit_address_script;

    if (raw) {
        sg_counters_observe(SG_TIME_REDIS, sg_now_us() - admit->submitted_us);
    }

    if (raw && raw->type == REDIS_REPLY_STRING) {
        packed = sg_str(raw->str, raw->len);
    }

    reply = sg_remote_unpack(&packed);

    /* Without a reply, a script that was sent may have granted the lease. */

    if (lease && reply.outcome == SG_ADMIT_OUTCOMES) {
        lease->in_redis = call->sent;

    } else if (lease && reply.outcome == SG_ADMIT_FREE_REPEAT) {
        lease->in_redis = true;
        lease->record->cost = ngx_max(lease->record->cost - reply.waived, 0);

    } else if (lease) {
        lease->in_redis = reply.outcome == SG_ADMIT_PASSED;
    }

    if (admission == NULL) {
        sg_debug(ngx_cycle->log, "the request has ended before its verdict");

        if (lease) {
            (void) sg_lease_release(lease, 0, NULL);
        }

    } else if (sg_remote_read(&admission->claim, lease, &reply, packed,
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

    /*
     * Calls for unverified callers are limited, so that a flood of them cannot
     * delay customers' calls on the same connection.
     */

    if (claim->key == NULL && sg_address_calls >= SG_MAX_ADDRESS_CALLS) {
        return false;
    }

    admit = sg_free_list_get(&sg_free_admit_calls, sizeof(sg_admit_call_t));
    if (admit == NULL) {
        return false;
    }

    admit->lease = lease;
    ngx_str_null(&admit->hosts);
    admit->submitted_us = sg_now_us();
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
