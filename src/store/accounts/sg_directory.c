#include "store/accounts/sg_directory.h"

#include "nginx_hooks/sg_debug.h"
#include "store/accounts/sg_next_plan.h"
#include "store/limits/sg_local.h"
#include "store/sg_counters.h"
#include "store/sg_layout.h"
#include "store/sg_node.h"

#include <sg_scripts.h>


#define SG_MAX_LOOKUPS 1024


typedef struct sg_lookup_s sg_lookup_t;

struct sg_lookup_s {
    sg_redis_call_t call;
    sg_account_id_t wanted;
    uint64_t        changes;  /* the zone's "account_changes" at its start */
    sg_lookup_t   **slot;     /* its entry of sg_lookups */
    ngx_queue_t     searches; /* that wait for it */
    size_t          id_len;
    u_char          id[SG_ID_MAX];
};


static sg_script_t sg_lookup_script = { SG_SCRIPT_LOOKUP };

/*
 * The lookups in flight, by hash.  A lookup whose slot a later one takes still
 * runs, but no more searches can share it.
 */
static sg_lookup_t *sg_lookups[4 * SG_MAX_LOOKUPS];
static size_t       sg_nlookups;


void
sg_search_cancel(sg_search_t *search)
{
    sg_waiter_cancel(&search->dating);

    if (search->queue.next) {
        ngx_queue_remove(&search->queue);
        search->queue.next = NULL;
    }
}


void
sg_search_end(void *data)
{
    sg_search_t *search = data;

    sg_search_cancel(search);
    sg_account_release(search->account);
}


sg_search_t *
sg_search_create(ngx_pool_t *pool, sg_waiter_t *waiter)
{
    ngx_pool_cleanup_t *cleanup;

    cleanup = ngx_pool_cleanup_add(pool, sizeof(sg_search_t));
    if (cleanup == NULL) {
        return NULL;
    }

    *(sg_search_t *) cleanup->data = (sg_search_t){ .waiter = waiter };
    cleanup->handler = sg_search_end;

    return cleanup->data;
}


static void
sg_search_pick_plan(sg_search_t *search)
{
    if (sg_next_plan_has_begun(search->workspace)) {
        search->workspace = &search->workspace->next_plan->workspace;
        search->key = search->key ? search->key->on_next_plan : NULL;
    }
}


static void
sg_search_dated(sg_waiter_t *waiter)
{
    sg_search_t *search = sg_container(waiter, sg_search_t, dating);

    sg_search_pick_plan(search);
    search->waiter->wake(search->waiter);
}


/* The last step of a search that has found a workspace. */
static ngx_int_t
sg_search_follow_plan(sg_search_t *search)
{
    if (search->workspace->next_plan == NULL) {
        return NGX_OK;
    }

    search->dating.wake = sg_search_dated;

    if (sg_next_plan_prepare(search->workspace, &search->dating) == NGX_AGAIN) {
        return NGX_AGAIN;
    }

    sg_search_pick_plan(search);

    return NGX_OK;
}


static ngx_int_t
sg_search_conclude(sg_search_t *search, const sg_account_id_t *wanted)
{
    sg_account_t *account = search->account;

    if (account && account->usable) {
        search->workspace = &account->workspace;
        search->key = wanted->is_key ? &account->key : NULL;

        return sg_search_follow_plan(search);
    }

    if (account) {
        search->outcome = SG_SEARCH_UNUSABLE;
    }

    return NGX_OK;
}


static ngx_int_t
sg_search_cache_only(sg_search_t *search, const sg_account_id_t *wanted)
{
    sg_cache_state_e state = sg_cache_get(wanted, SG_CACHE_STALE,
                                          &search->account);

    if (state == SG_CACHE_NONE) {
        sg_debug(ngx_cycle->log,
                 "account: Redis not asked or silent, and not cached");
        search->outcome = SG_SEARCH_NO_ANSWER;

    } else if (state == SG_CACHE_EXPIRED) {
        sg_debug(
            ngx_cycle->log,
            "account: Redis not asked or silent, and its copy has expired");
        search->outcome = SG_SEARCH_UNUSABLE;

    } else {
        sg_debug(ngx_cycle->log,
                 "account: Redis not asked or silent, found %V in the cache",
                 &search->account->workspace.id);
        search->outcome = SG_SEARCH_DONE;
    }

    return sg_search_conclude(search, wanted);
}


static bool
sg_lookup_encode(sg_redis_call_t *call, sg_command_t *cmd)
{
    char         hex[SG_DIGEST_HEX_LEN + 1];
    sg_lookup_t *lookup = (sg_lookup_t *) call;

    sg_digest_hex(&lookup->wanted.digest, hex);

    sg_layout_plain_key(cmd, SG_ACCOUNTS_TAG, "workspaces");
    sg_layout_plain_key(cmd, SG_ACCOUNTS_TAG, "keys");
    sg_layout_plain_key(cmd, SG_ACCOUNTS_TAG, "changes");
    sg_layout_plain_key(cmd, SG_ACCOUNTS_TAG, "keys:used");
    sg_command_printf(cmd, lookup->wanted.is_key ? "%s" : "", hex);
    sg_command_add(cmd, sg_str(lookup->id, lookup->id_len));

    return true;
}


/*
 * Caches the reply and parses it.  *account is NULL if there is no such
 * account.  Returns false if there is no valid reply, or no memory.
 */
static bool
sg_lookup_read(sg_lookup_t *lookup, redisReply *reply, sg_account_t **account)
{
    sg_str_t text;

    if (!sg_reply_has_integers(reply, 1) || reply->elements < 2) {
        return false;
    }

    text = sg_str(reply->element[1]->str, reply->element[1]->len);

    sg_cache_put(&lookup->wanted, text, reply->element[0]->integer,
                 lookup->call.submitted, lookup->changes);

    if (text.len == 0) {
        sg_debug(ngx_cycle->log, "account: not found in Redis");
        *account = NULL;
        return true;
    }

    *account = sg_account_parse(&lookup->wanted, text);
    if (*account == NULL) {
        return false;
    }

    sg_debug(ngx_cycle->log, "account: found %V in Redis",
             &(*account)->workspace.id);

    return true;
}


static void
sg_lookup_done(sg_redis_call_t *call, redisReply *reply)
{
    bool          answered;
    ngx_int_t     rc;
    sg_search_t  *search;
    sg_account_t *account = NULL;
    sg_lookup_t  *lookup = (sg_lookup_t *) call;

    sg_nlookups--;

    if (*lookup->slot == lookup) {
        *lookup->slot = NULL;
    }

    answered = sg_lookup_read(lookup, reply, &account);

    while (!ngx_queue_empty(&lookup->searches)) {
        search = sg_container(ngx_queue_head(&lookup->searches), sg_search_t,
                              queue);

        /* The analyzer takes the same search to be the head again. */
        /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference) */
        ngx_queue_remove(&search->queue);
        search->queue.next = NULL;

        if (account) {
            search->account = sg_account_retain(account);
        }

        if (answered) {
            rc = sg_search_conclude(search, &lookup->wanted);

        } else {
            rc = sg_search_cache_only(search, &lookup->wanted);
        }

        if (rc == NGX_OK) {
            search->waiter->wake(search->waiter);
        }
    }

    sg_account_release(account);
    ngx_free(lookup);
}


/*
 * Returns the lookup of that account that is in flight, or starts one.  A lookup
 * from before the node's last change of an account is not shared, since it may
 * lack that change.  NULL if Redis cannot be asked, or the worker has too many
 * lookups.
 */
static sg_lookup_t *
sg_lookup_start(const sg_account_id_t *wanted, sg_str_t id)
{
    sg_name_t    name = sg_account_id_name(wanted);
    uint64_t     changes = sg_node.zone->account_changes;
    sg_lookup_t *lookup, **slot;

    slot = &sg_lookups[(name.who ^ name.what) % sg_countof(sg_lookups)];

    if (*slot && (*slot)->changes == changes
        && ngx_memcmp(&(*slot)->wanted, wanted, sizeof(*wanted)) == 0)
    {
        return *slot;
    }

    if (sg_nlookups >= SG_MAX_LOOKUPS) {
        return NULL;
    }

    lookup = ngx_alloc(sizeof(sg_lookup_t), ngx_cycle->log);
    if (lookup == NULL) {
        return NULL;
    }

    *lookup = (sg_lookup_t){
        .call = { &sg_lookup_script, sg_lookup_encode, sg_lookup_done },
        .wanted = *wanted,
        .changes = changes,
        .slot = slot,
        .id_len = id.len,
    };

    ngx_memcpy(lookup->id, id.data, id.len);
    ngx_queue_init(&lookup->searches);

    if (!sg_redis_submit(sg_node.redis, SG_ACCOUNTS_TAG, &lookup->call)) {
        ngx_free(lookup);
        return NULL;
    }

    sg_count(lookups, 1);
    sg_nlookups++;
    *slot = lookup;

    return lookup;
}


static ngx_int_t
sg_directory_find(sg_search_t *search, const sg_account_id_t *wanted,
                  sg_str_t id, const sg_claim_t *claim)
{
    sg_lookup_t *lookup;

    if (sg_cache_get(wanted, SG_CACHE_FRESH, &search->account)
        == SG_CACHE_FRESH) {
        sg_debug(ngx_cycle->log, "account: found %V in the cache",
                 &search->account->workspace.id);
        return sg_search_conclude(search, wanted);
    }

    if (claim && sg_local_is_blocked(claim)) {
        return sg_search_cache_only(search, wanted);
    }

    lookup = sg_lookup_start(wanted, id);
    if (lookup == NULL) {
        return sg_search_cache_only(search, wanted);
    }

    sg_debug(ngx_cycle->log, "account: looking it up in Redis");

    ngx_queue_insert_tail(&lookup->searches, &search->queue);

    return NGX_AGAIN;
}


ngx_int_t
sg_directory_find_key(sg_search_t *search, const sg_digest_t *digest,
                      const sg_claim_t *claim)
{
    search->key = sg_accounts_find(sg_node.conf->accounts, digest);

    if (search->key) {
        search->workspace = search->key->workspace;
        return sg_search_follow_plan(search);
    }

    if (!sg_node.conf->registry) {
        return NGX_OK;
    }

    return sg_directory_find(search, &(sg_account_id_t){ *digest, 1 },
                             sg_literal(""), claim);
}


ngx_int_t
sg_directory_find_workspace(sg_search_t *search, sg_str_t id,
                            const sg_claim_t *claim)
{
    search->workspace = sg_accounts_workspace(sg_node.conf->accounts, id);

    if (search->workspace) {
        return sg_search_follow_plan(search);
    }

    if (!sg_node.conf->registry || !sg_id_valid(id)) {
        return NGX_OK;
    }

    return sg_directory_find(search, &(sg_account_id_t){ sg_digest(id), 0 }, id,
                             claim);
}
