#include "store/sg_remote.h"

#include "store/sg_blocks.h"
#include "store/sg_layout.h"
#include "store/sg_lease.h"
#include "store/sg_local.h"
#include "store/sg_node.h"

#include <sg_scripts.h>


/* As the scripts number them. */
typedef enum {
    SG_OUTCOME_PASSED,
    SG_OUTCOME_SPENT,
    SG_OUTCOME_BUSY,
    SG_OUTCOME_LOCKED
} sg_outcome_e;

/* Lives outside the request, which may end first. */
typedef struct {
    sg_redis_call_t call;
    sg_waiter_t    *waiter;
    sg_lease_t     *lease;
} sg_question_t;


static sg_script_t sg_admit_script = {
    .source = SG_LUA_CLOCK SG_LUA_WINDOWS SG_LUA_ADMIT
};

static sg_script_t sg_stranger_script = {
    .source = SG_LUA_CLOCK SG_LUA_WINDOWS SG_LUA_ADDRESSES SG_LUA_STRANGER
};


static void
sg_remote_add_rates(sg_command_t *cmd, const sg_rates_t *rates)
{
    sg_layout_rates(cmd, rates ? rates->rate : NULL, rates ? rates->n : 0);
}


static void
sg_remote_encode_caller(const sg_claim_t *claim, sg_lease_t *lease,
                        sg_command_t *cmd)
{
    uint64_t              in_use;
    const sg_workspace_t *workspace = claim->key->workspace;

    sg_layout_key(cmd, workspace->id, "key", claim->key->id);
    sg_layout_plain_key(cmd, workspace->id, "leases");

    sg_remote_add_rates(cmd, claim->rates);

    if (lease == NULL) {
        sg_command_add(cmd, sg_literal(""));
        return;
    }

    (void) sg_zone_lock(sg_node.zone);
    in_use = sg_ledger_in_use(&sg_node.zone->ledger, workspace->fingerprint);
    sg_zone_unlock(sg_node.zone);

    sg_layout_lease_id(cmd, lease->record->serial);
    sg_command_number(cmd, workspace->limits.concurrency);
    sg_command_number(cmd, in_use);
    sg_command_number(cmd, sg_node.conf->lease_ttl);
}


static void
sg_remote_encode_stranger(const sg_claim_t *claim, sg_command_t *cmd)
{
    char          buf[SG_NETWORK_TEXT_SIZE];
    sg_str_t      network;
    sg_penalty_t *lockout = &sg_node.conf->lockout;

    network = sg_network_text(claim->network, buf);

    sg_blocks_add_keys(cmd);

    sg_command_printf(cmd, "%V", &network);
    sg_remote_add_rates(cmd, claim->rates);

    if (!claim->lockable) {
        sg_command_add(cmd, sg_literal(""));
        return;
    }

    sg_blocks_add_name(cmd, SG_BLOCK_LOCKOUT, claim->network);
    sg_layout_rates(cmd, &lockout->rate, claim->guessed);
    sg_command_number(cmd, lockout->duration);
}


static bool
sg_remote_encode(sg_redis_call_t *call, sg_command_t *cmd)
{
    sg_question_t  *question = (sg_question_t *) call;
    sg_admission_t *admission = (sg_admission_t *) question->waiter;

    if (admission == NULL) {
        return false;
    }

    if (admission->claim.key) {
        sg_remote_encode_caller(&admission->claim, question->lease, cmd);

    } else {
        sg_remote_encode_stranger(&admission->claim, cmd);
    }

    return true;
}


static void
sg_remote_read_windows(const sg_claim_t *claim, redisReply **element,
                       sg_verdict_t *verdict, uint64_t now)
{
    size_t      i;
    sg_window_t windows[SG_RATES_MAX];

    for (i = 0; i < claim->rates->n; i++) {
        windows[i].count = element[2 * i]->integer;
        windows[i].expires = now + element[2 * i + 1]->integer;
    }

    verdict->quota = sg_windows_quota(windows, claim->rates, now);

    sg_local_remember(claim, windows, now);
}


static bool
sg_remote_read(const sg_claim_t *claim, sg_lease_t *lease, redisReply *reply,
               sg_verdict_t *verdict)
{
    size_t    nwindows;
    uint64_t  now;
    long long outcome;

    if (!sg_reply_has_integers(reply, 2)) {
        return false;
    }

    outcome = reply->element[0]->integer;
    nwindows = claim->rates && outcome != SG_OUTCOME_LOCKED ? claim->rates->n
                                                            : 0;

    if (!sg_reply_has_integers(reply, 2 + 2 * nwindows)) {
        return false;
    }

    now = sg_zone_lock(sg_node.zone);

    if (nwindows) {
        sg_remote_read_windows(claim, reply->element + 2, verdict, now);
    }

    if (claim->key) {
        verdict->in_use = reply->element[1]->integer;

    } else if (reply->element[1]->integer > 0) {
        verdict->retry_after = reply->element[1]->integer;
        sg_blocks_set(SG_BLOCK_LOCKOUT, claim->network, verdict->retry_after,
                      now);
    }

    if (outcome == SG_OUTCOME_PASSED && lease) {
        (void) sg_ledger_occupy(&sg_node.zone->ledger, lease->record);
    }

    sg_zone_unlock(sg_node.zone);

    if (outcome == SG_OUTCOME_BUSY) {
        verdict->code = SG_CONCURRENCY_LIMIT_EXCEEDED;

    } else if (outcome != SG_OUTCOME_PASSED) {
        verdict->code = SG_RATE_LIMIT_EXCEEDED;
        verdict->retry_after = ngx_max(verdict->retry_after,
                                       verdict->quota.reset);
    }

    return true;
}


static void
sg_remote_done(sg_redis_call_t *call, redisReply *reply)
{
    sg_question_t  *question = (sg_question_t *) call;
    sg_admission_t *admission = (sg_admission_t *) question->waiter;
    sg_lease_t     *lease = question->lease;

    if (lease) {
        lease->in_redis = sg_reply_has_integers(reply, 1)
                              ? reply->element[0]->integer == SG_OUTCOME_PASSED
                              : call->sent;
    }

    if (admission == NULL) {
        if (lease) {
            (void) sg_store_release(lease, NULL);
        }

    } else if (sg_remote_read(&admission->claim, lease, reply,
                              &admission->verdict)) {
        sg_lease_decided(lease, &admission->verdict, true);

    } else {
        sg_local_admit(&admission->claim, lease, &admission->verdict);
    }

    sg_waiter_wake(question->waiter);

    ngx_free(question);
}


bool
sg_remote_admit(sg_admission_t *admission, sg_lease_t *lease)
{
    sg_question_t *question;

    question = ngx_alloc(sizeof(sg_question_t), ngx_cycle->log);
    if (question == NULL) {
        return false;
    }

    question->lease = lease;
    question->call = (sg_redis_call_t){
        .script = admission->claim.key ? &sg_admit_script : &sg_stranger_script,
        .encode = sg_remote_encode,
        .done = sg_remote_done,
    };

    if (!sg_redis_submit(sg_node.redis, &question->call)) {
        ngx_free(question);
        return false;
    }

    sg_waiter_attach(&admission->waiter, &question->waiter);

    return true;
}
