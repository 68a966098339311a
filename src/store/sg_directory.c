#include "store/sg_directory.h"

#include "store/sg_counters.h"
#include "store/sg_local.h"
#include "store/sg_node.h"

#include <sg_scripts.h>


#define SG_MAX_LOOKUPS 1024


typedef struct sg_inquiry_s sg_inquiry_t;

struct sg_inquiry_s {
    sg_redis_call_t call;
    sg_wanted_t     wanted;
    sg_inquiry_t  **place;
    ngx_queue_t     searches;
    size_t          id_len;
    u_char          id[SG_ID_MAX];
};


static sg_script_t sg_lookup_script = { .source = SG_LUA_LOOKUP };

/* By name.  One that finds its place taken by another is not shared. */
static sg_inquiry_t *sg_inquiries[4 * SG_MAX_LOOKUPS];
static size_t        sg_ninquiries;


void
sg_search_end(void *data)
{
    sg_search_t *search = data;

    if (search->queue.next) {
        ngx_queue_remove(&search->queue);
    }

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


static ngx_int_t
sg_search_conclude(sg_search_t *search, const sg_wanted_t *wanted)
{
    sg_account_t *account = search->account;

    if (account && account->usable) {
        search->workspace = &account->workspace;
        search->key = wanted->is_key ? &account->key : NULL;

    } else if (account) {
        search->outcome = SG_SEARCH_UNUSABLE;
    }

    return NGX_OK;
}


static ngx_int_t
sg_search_alone(sg_search_t *search, const sg_wanted_t *wanted)
{
    sg_copy_e copy = sg_cache_get(wanted, SG_COPY_STALE, &search->account);

    search->outcome = copy == SG_COPY_NONE      ? SG_SEARCH_UNASKED
                      : copy == SG_COPY_EXPIRED ? SG_SEARCH_UNUSABLE
                                                : SG_SEARCH_DONE;

    return sg_search_conclude(search, wanted);
}


static bool
sg_inquiry_encode(sg_redis_call_t *call, sg_command_t *cmd)
{
    char          hex[SG_DIGEST_HEX_LEN + 1];
    sg_inquiry_t *inquiry = (sg_inquiry_t *) call;

    sg_digest_hex(&inquiry->wanted.digest, hex);

    sg_layout_plain_key(cmd, SG_ACCOUNTS_TAG, "workspaces");
    sg_layout_plain_key(cmd, SG_ACCOUNTS_TAG, "keys");
    sg_layout_plain_key(cmd, SG_ACCOUNTS_TAG, "changes");
    sg_command_printf(cmd, inquiry->wanted.is_key ? "%s" : "", hex);
    sg_command_add(cmd, sg_str(inquiry->id, inquiry->id_len));

    return true;
}


/* Returns false if there is no answer.  The account is NULL for "no such". */
static bool
sg_inquiry_read(sg_inquiry_t *inquiry, redisReply *reply,
                sg_account_t **account)
{
    sg_str_t text;

    if (!sg_reply_has_integers(reply, 1) || reply->elements < 2) {
        return false;
    }

    text = sg_str(reply->element[1]->str, reply->element[1]->len);

    sg_cache_put(&inquiry->wanted, text, reply->element[0]->integer,
                 inquiry->call.submitted);

    *account = text.len ? sg_account_parse(&inquiry->wanted, text) : NULL;

    return *account || text.len == 0;
}


static void
sg_inquiry_done(sg_redis_call_t *call, redisReply *reply)
{
    bool          answered;
    sg_search_t  *search;
    sg_account_t *account = NULL;
    sg_inquiry_t *inquiry = (sg_inquiry_t *) call;

    sg_ninquiries--;

    if (*inquiry->place == inquiry) {
        *inquiry->place = NULL;
    }

    answered = sg_inquiry_read(inquiry, reply, &account);

    while (!ngx_queue_empty(&inquiry->searches)) {
        search = sg_container(ngx_queue_head(&inquiry->searches), sg_search_t,
                              queue);

        /* The analyzer takes the same search to be the head again. */
        /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference) */
        ngx_queue_remove(&search->queue);
        search->queue.next = NULL;

        if (account) {
            search->account = account;
            account->refs++;
        }

        (void) (answered ? sg_search_conclude
                         : sg_search_alone)(search, &inquiry->wanted);

        search->waiter->wake(search->waiter);
    }

    sg_account_release(account);
    ngx_free(inquiry);
}


/* The lookup that is on its way, or a new one, or NULL. */
static sg_inquiry_t *
sg_inquiry_start(const sg_wanted_t *wanted, sg_str_t id)
{
    sg_name_t     name = sg_wanted_name(wanted);
    sg_inquiry_t *inquiry, **place;

    place = &sg_inquiries[(name.who ^ name.what) % sg_countof(sg_inquiries)];

    if (*place && ngx_memcmp(&(*place)->wanted, wanted, sizeof(*wanted)) == 0) {
        return *place;
    }

    inquiry = sg_ninquiries < SG_MAX_LOOKUPS
                  ? ngx_alloc(sizeof(sg_inquiry_t), ngx_cycle->log)
                  : NULL;
    if (inquiry == NULL) {
        return NULL;
    }

    *inquiry = (sg_inquiry_t){
        .call = { &sg_lookup_script, sg_inquiry_encode, sg_inquiry_done },
        .wanted = *wanted,
        .place = place,
        .id_len = id.len,
    };

    ngx_memcpy(inquiry->id, id.data, id.len);
    ngx_queue_init(&inquiry->searches);

    if (!sg_redis_submit(sg_node.redis, SG_ACCOUNTS_TAG, &inquiry->call)) {
        ngx_free(inquiry);
        return NULL;
    }

    sg_count(lookups, 1);
    sg_ninquiries++;
    *place = *place ? *place : inquiry;

    return inquiry;
}


static ngx_int_t
sg_directory_find(sg_search_t *search, const sg_wanted_t *wanted, sg_str_t id,
                  const sg_claim_t *asker)
{
    sg_inquiry_t *inquiry;

    if (sg_cache_get(wanted, SG_COPY_FRESH, &search->account) == SG_COPY_FRESH)
    {
        return sg_search_conclude(search, wanted);
    }

    inquiry = asker && sg_local_is_blocked(asker)
                  ? NULL
                  : sg_inquiry_start(wanted, id);
    if (inquiry == NULL) {
        return sg_search_alone(search, wanted);
    }

    ngx_queue_insert_tail(&inquiry->searches, &search->queue);

    return NGX_AGAIN;
}


ngx_int_t
sg_directory_find_key(sg_search_t *search, const sg_digest_t *digest,
                      const sg_claim_t *asker)
{
    search->key = sg_accounts_find(sg_node.conf->accounts, digest);

    return search->key || !sg_node.conf->registry
               ? NGX_OK
               : sg_directory_find(search, &(sg_wanted_t){ *digest, 1 },
                                   sg_literal(""), asker);
}


ngx_int_t
sg_directory_find_workspace(sg_search_t *search, sg_str_t id,
                            const sg_claim_t *asker)
{
    search->workspace = sg_accounts_workspace(sg_node.conf->accounts, id);

    return search->workspace || !sg_node.conf->registry || !sg_id_valid(id)
               ? NGX_OK
               : sg_directory_find(search, &(sg_wanted_t){ sg_digest(id), 0 },
                                   id, asker);
}
