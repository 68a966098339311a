#include "store/sg_remote.h"

#include "store/sg_blocks.h"
#include "store/sg_counters.h"
#include "store/sg_credits.h"
#include "store/sg_layout.h"
#include "store/sg_lease.h"
#include "store/sg_local.h"
#include "store/sg_node.h"

#include <sg_scripts.h>


#define SG_MAX_STRANGERS 1024 /* calls at a time */


/* As the scripts number them. */
typedef enum {
    SG_OUTCOME_PASSED,
    SG_OUTCOME_SPENT,
    SG_OUTCOME_BUSY,
    SG_OUTCOME_BLOCKED,
    SG_OUTCOME_PAUSED,
    SG_OUTCOME_EXHAUSTED,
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
    u_char         *hosts; /* as the script takes them */
} sg_question_t;


static sg_script_t sg_admit_script = {
    .source =
        SG_LUA_CLOCK SG_LUA_WINDOWS SG_LUA_CREDITS SG_LUA_LINE SG_LUA_ADMIT
};

static sg_script_t sg_stranger_script = {
    .source =
        SG_LUA_CLOCK SG_LUA_WINDOWS SG_LUA_BOUNDED SG_LUA_IMPOSE SG_LUA_STRANGER
};


static ngx_uint_t sg_strangers;


static void
sg_remote_add_rates(sg_command_t *cmd, const sg_rates_t *rates)
{
    sg_layout_rates(cmd, rates ? rates->rate : NULL, rates ? rates->n : 0);
}


static bool
sg_remote_add_hosts(sg_question_t *question, const sg_claim_t *claim,
                    sg_command_t *cmd)
{
    size_t  i, n = claim->hosts ? claim->hosts->n : 0;
    u_char *p;

    if (n && question->hosts == NULL) {
        p = question->hosts = ngx_alloc(16 * n, ngx_cycle->log);
        if (p == NULL) {
            return false;
        }

        for (i = 0; i < n; i++) {
            p = ngx_sprintf(p, "%016xL", claim->hosts->fingerprint[i]);
        }
    }

    sg_command_add(cmd, sg_str(question->hosts, 16 * n));
    sg_command_add(cmd, n == 1 ? claim->host : sg_literal(""));

    return true;
}


static void
sg_remote_add_slot(const sg_claim_t *claim, sg_command_t *cmd)
{
    uint64_t              in_use = 0;
    const sg_workspace_t *workspace = claim->key->workspace;

    if (claim->slot) {
        (void) sg_zone_lock(sg_node.zone);
        in_use = sg_local_must_wait(claim)
                     ? (uint64_t) claim->concurrency
                     : sg_ledger_in_use(&sg_node.zone->ledger,
                                        workspace->fingerprint);
        sg_zone_unlock(sg_node.zone);
    }

    sg_command_printf(cmd, claim->slot ? "%L" : "", claim->concurrency);
    sg_command_number(cmd, in_use);
    sg_command_number(cmd, claim->turn);
}


static bool
sg_remote_encode_caller(sg_question_t *question, const sg_claim_t *claim,
                        sg_command_t *cmd)
{
    u_char                id[2 * SG_ID_MAX + 2], *end;
    const sg_workspace_t *workspace = claim->key->workspace;

    end = ngx_sprintf(id, claim->budget ? "%V/%V" : "%V", &claim->key->id,
                      claim->budget ? &claim->budget->name : NULL);

    sg_layout_key(cmd, workspace->id, claim->key->is_user ? "user" : "key",
                  sg_str(id, end - id));
    sg_layout_plain_key(cmd, workspace->id, "leases");

    if (claim->turn || claim->hosts || claim->priced) {
        sg_layout_plain_key(cmd, workspace->id, "line");
        sg_layout_plain_key(cmd, workspace->id, "pauses");
        sg_layout_credit_keys(cmd, workspace->id);
    }

    sg_remote_add_rates(cmd, claim->rates);
    sg_layout_lease_id(cmd,
                       question->lease ? question->lease->record->serial : 0);
    sg_command_number(cmd, sg_node.conf->lease_ttl);
    sg_remote_add_slot(claim, cmd);

    if (!sg_remote_add_hosts(question, claim, cmd)) {
        return false;
    }

    sg_command_printf(cmd, claim->priced ? "%L" : "",
                      workspace->limits.monthly_credits);

    if (claim->priced) {
        sg_command_number(cmd, sg_store_period(workspace).start);
        sg_command_number(cmd, claim->cost);
        sg_command_number(cmd, claim->reserve);
    }

    return true;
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
sg_remote_encode_stranger(const sg_claim_t *claim, sg_command_t *cmd)
{
    char                buf[SG_NETWORK_TEXT_SIZE];
    sg_str_t            network;
    sg_block_e          block = sg_remote_block(claim);
    const sg_penalty_t *penalty = sg_blocks_penalty(block);

    network = sg_network_text(claim->network, buf);

    sg_blocks_add_keys(cmd);

    sg_command_printf(cmd, claim->budget ? "%V /%V" : "%V", &network,
                      claim->budget ? &claim->budget->name : NULL);
    sg_remote_add_rates(cmd, claim->rates);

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
    sg_question_t  *question = (sg_question_t *) call;
    sg_admission_t *admission = (sg_admission_t *) question->waiter;

    if (admission == NULL
        || (question->lease && sg_node.conf->failure == SG_FAILURE_DENY
            && sg_redis_recovering(sg_node.redis,
                                   sg_claim_tag(&admission->claim))))
    {
        return false;
    }

    if (admission->claim.key) {
        return sg_remote_encode_caller(question, &admission->claim, cmd);
    }

    sg_remote_encode_stranger(&admission->claim, cmd);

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
    static const sg_code_e codes[SG_OUTCOMES] = {
        [SG_OUTCOME_SPENT] = SG_RATE_LIMIT_EXCEEDED,
        [SG_OUTCOME_BUSY] = SG_CONCURRENCY_LIMIT_EXCEEDED,
        [SG_OUTCOME_BLOCKED] = SG_RATE_LIMIT_EXCEEDED,
        [SG_OUTCOME_PAUSED] = SG_DOMAIN_PAUSED,
        [SG_OUTCOME_EXHAUSTED] = SG_CREDITS_EXHAUSTED,
    };

    size_t   nwindows;
    uint64_t now, outcome;

    outcome = sg_reply_has_integers(reply, 1)
                  ? reply->element[SG_REPLY_OUTCOME]->integer
                  : SG_OUTCOMES;
    nwindows = claim->rates && outcome != SG_OUTCOME_BLOCKED ? claim->rates->n
                                                             : 0;

    if (outcome >= SG_OUTCOMES
        || !sg_reply_has_integers(reply, SG_REPLY_WINDOWS + 2 * nwindows))
    {
        return false;
    }

    verdict->code = codes[outcome];
    verdict->charged = nwindows && outcome != SG_OUTCOME_SPENT;
    verdict->in_use = reply->element[SG_REPLY_IN_USE]->integer;
    verdict->credits = reply->element[SG_REPLY_CREDITS]->integer;
    verdict->retry_after = reply->element[SG_REPLY_WAIT]->integer;

    now = sg_zone_lock(sg_node.zone);

    if (nwindows) {
        sg_remote_read_windows(claim, reply->element + SG_REPLY_WINDOWS,
                               verdict, now);
    }

    if (claim->key == NULL && verdict->retry_after) {
        sg_blocks_set(sg_remote_block(claim), claim->network,
                      verdict->retry_after, now);
    }

    if (claim->key && verdict->credits != SG_UNKNOWN) {
        sg_credits_remember(claim->key->workspace, verdict->credits, now);
    }

    if (outcome == SG_OUTCOME_PASSED && lease && claim->slot) {
        (void) sg_ledger_occupy(&sg_node.zone->ledger, lease->record);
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
    sg_question_t  *question = (sg_question_t *) call;
    sg_admission_t *admission = (sg_admission_t *) question->waiter;
    sg_lease_t     *lease = question->lease;

    sg_strangers -= call->script == &sg_stranger_script;

    if (reply) {
        sg_counters_observe(SG_TIME_REDIS, sg_now_us() - question->asked);
    }

    if (lease) {
        lease->in_redis = sg_reply_has_integers(reply, 1)
                              ? reply->element[0]->integer == SG_OUTCOME_PASSED
                              : call->sent;
    }

    if (admission == NULL) {
        if (lease) {
            (void) sg_store_release(lease, 0, NULL);
        }

    } else if (sg_remote_read(&admission->claim, lease, reply,
                              &admission->verdict)) {
        sg_lease_decided(lease, &admission->verdict, true);

    } else {
        sg_local_admit(&admission->claim, lease, &admission->verdict);
    }

    sg_waiter_wake(question->waiter);

    ngx_free(question->hosts);
    ngx_free(question);
}


bool
sg_remote_admit(sg_admission_t *admission, sg_lease_t *lease)
{
    sg_claim_t    *claim = &admission->claim;
    sg_question_t *question;

    /* A flood of strangers must not keep customers waiting on the same link. */

    if (claim->key == NULL && sg_strangers >= SG_MAX_STRANGERS) {
        return false;
    }

    question = ngx_alloc(sizeof(sg_question_t), ngx_cycle->log);
    if (question == NULL) {
        return false;
    }

    question->lease = lease;
    question->hosts = NULL;
    question->asked = sg_now_us();
    question->call = (sg_redis_call_t){
        .script = claim->key ? &sg_admit_script : &sg_stranger_script,
        .encode = sg_remote_encode,
        .done = sg_remote_done,
    };

    if (!sg_redis_submit(sg_node.redis, sg_claim_tag(claim), &question->call)) {
        ngx_free(question);
        return false;
    }

    sg_strangers += claim->key == NULL;

    sg_waiter_attach(&admission->waiter, &question->waiter);

    return true;
}
