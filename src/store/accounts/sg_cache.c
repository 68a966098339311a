#include "store/accounts/sg_cache.h"

#include "core/accounts/sg_key_loader.h"
#include "core/base/sg_assert.h"
#include "store/sg_layout.h"
#include "store/sg_node.h"

#include <sg_scripts.h>


#define SG_PARSED_SLOTS          16384
#define SG_CHANGES_PAGE          500
#define SG_UNUSABLE_LOG_INTERVAL 10000

/* For how many ms a copy stays fresh after it was last confirmed. */
#define SG_CACHE_FRESH_FOR 900

/*
 * After so many ms a copy is read again even if the feed shows no change,
 * because a failover can lose a key without leaving a trace in the feed.
 */
#define SG_CACHE_MAX_AGE 60000

#define sg_version_name(workspace) ((sg_name_t){ (workspace), 0 })


/* Precedes an account's text in the ring cache. */
typedef struct {
    sg_account_id_t wanted;
    uint64_t        workspace;
    uint64_t        version;
    uint64_t        read_at;
} sg_cache_header_t;


static sg_script_t sg_changes_script = { SG_SCRIPT_ACCOUNT_CHANGES };

static struct {
    sg_redis_call_t call;
    bool            busy;
    uint64_t        cursor;
} sg_changes;

/* This worker's parsed accounts, by hash.  A collision replaces the older. */
static sg_account_t *sg_parsed[SG_PARSED_SLOTS];


static bool
sg_account_load(sg_account_t *account, bool with_key, sg_str_t text,
                sg_error_t *error)
{
    bool        loaded;
    json_t     *workspace, *key;
    sg_str_t    id = sg_str_cut(&text, '\n');
    sg_loader_t ld = { { .error = error },
                       &account->arena,
                       sg_node.conf->accounts };

    workspace = sg_json_parse(sg_str_cut(&text, '\n'), error);
    key = workspace && with_key ? sg_json_parse(text, error) : NULL;

    loaded = workspace
             && sg_load_workspace(&ld, id, workspace, &account->workspace);

    /*
     * If the file has lost the next plan, the workspace stays on its plan.  The
     * plan check reports that.
     */

    if (loaded && sg_reader_get(workspace, "next_plan_at")) {
        (void) sg_load_next_plan(&ld, workspace, &account->workspace);
    }

    if (loaded && with_key) {
        loaded = key
                 && sg_load_key(&ld, key, &account->workspace, &account->key)
                 && sg_load_key_on_next_plan(&ld, key, &account->key);
    }

    json_decref(workspace);
    json_decref(key);

    return loaded;
}


sg_account_t *
sg_account_parse(const sg_account_id_t *wanted, sg_str_t text)
{
    static ngx_atomic_t next;

    sg_error_t    error;
    sg_account_t *account;

    account = ngx_calloc(sizeof(sg_account_t), ngx_cycle->log);
    if (account == NULL) {
        return NULL;
    }

    account->refs = 1;
    account->key.digest = wanted->digest;
    account->usable = sg_account_load(account, wanted->is_key, text, &error);

    if (!account->usable && sg_interval_due(&next, SG_UNUSABLE_LOG_INTERVAL)) {
        ngx_log_error(
            NGX_LOG_ERR, ngx_cycle->log, 0,
            "scrapegate: workspace \"%V\" in Redis cannot be used: %s",
            &account->workspace.id, error.text);
    }

    /*
     * If the accounts file has a workspace of the same id, only the file's keys
     * are valid for it.  A key from Redis then counts as revoked.
     */

    if (sg_accounts_workspace(sg_node.conf->accounts, account->workspace.id)) {
        account->usable = account->key.revoked = true;
        account->workspace.next_plan = NULL;
    }

    return account;
}


sg_account_t *
sg_account_retain(sg_account_t *account)
{
    sg_assert_only(account->refs > 0);

    account->refs++;

    return account;
}


void
sg_account_release(sg_account_t *account)
{
    if (account == NULL || !sg_assert(account->refs > 0)) {
        return;
    }

    if (--account->refs == 0) {
        sg_arena_free(&account->arena);
        ngx_free(account);
    }
}


sg_name_t
sg_account_id_name(const sg_account_id_t *wanted)
{
    uint64_t word[4];

    ngx_memcpy(word, &wanted->digest, sizeof(word));

    return (sg_name_t){ word[0] ^ word[2], word[1] + word[3] + wanted->is_key };
}


static sg_cache_state_e
sg_cache_state(const sg_ring_entry_t *entry, const sg_account_id_t *wanted,
               uint64_t now)
{
    uint64_t                 unconfirmed_for;
    sg_window_t              changed;
    const sg_cache_header_t *header = (const sg_cache_header_t *) entry->data;

    if (entry->len < sizeof(sg_cache_header_t)
        || ngx_memcmp(&header->wanted, wanted, sizeof(sg_account_id_t)) != 0)
    {
        return SG_CACHE_NONE;
    }

    changed = sg_table_get(&sg_node.zone->versions,
                           sg_version_name(header->workspace), 0);

    if (changed.expires == 0 || changed.count > header->version) {
        return SG_CACHE_NONE;
    }

    unconfirmed_for = now
                      - ngx_max(header->read_at,
                                sg_node.zone->changes_confirmed);

    if (unconfirmed_for < SG_CACHE_FRESH_FOR
        && now - header->read_at < SG_CACHE_MAX_AGE)
    {
        return SG_CACHE_FRESH;
    }

    if (unconfirmed_for < ngx_max(sg_node.conf->stale, SG_CACHE_FRESH_FOR)) {
        return SG_CACHE_STALE;
    }

    return SG_CACHE_EXPIRED;
}


sg_cache_state_e
sg_cache_get(const sg_account_id_t *wanted, sg_cache_state_e min_state,
             sg_account_t **account)
{
    size_t           len = 0;
    u_char          *text = NULL;
    uint64_t         now, position;
    sg_cache_state_e state;
    sg_name_t        name = sg_account_id_name(wanted);
    sg_account_t   **parsed =
        &sg_parsed[(name.who ^ name.what) % SG_PARSED_SLOTS];
    const sg_ring_entry_t *entry;

    /* An earlier reference would be overwritten, and never released. */

    sg_assert_only(*account == NULL);

    now = sg_zone_lock_now(sg_node.zone);

    entry = sg_ring_cache_get(&sg_node.zone->ring_cache, name);
    state = entry ? sg_cache_state(entry, wanted, now) : SG_CACHE_NONE;

    if (entry == NULL || state < min_state) {
        sg_zone_unlock(sg_node.zone);
        return state;
    }

    position = entry->position;

    /* New text is copied, so that it can be parsed without the lock. */

    if (*parsed == NULL || (*parsed)->position != position) {
        len = entry->len - sizeof(sg_cache_header_t);
        text = ngx_alloc(len, ngx_cycle->log);
    }

    if (text) {
        ngx_memcpy(text, entry->data + sizeof(sg_cache_header_t), len);
    }

    sg_zone_unlock(sg_node.zone);

    if (len) {
        sg_account_release(*parsed);
        *parsed = text ? sg_account_parse(wanted, sg_str(text, len)) : NULL;
        ngx_free(text);
    }

    if (*parsed == NULL) {
        return SG_CACHE_NONE;
    }

    *account = sg_account_retain(*parsed);
    (*account)->position = position;

    return state;
}


void
sg_cache_put(const sg_account_id_t *wanted, sg_str_t text, uint64_t version,
             uint64_t read_at, uint64_t changes)
{
    sg_str_t          rest = text;
    sg_zone_t        *zone = sg_node.zone;
    sg_cache_header_t header = { *wanted,
                                 sg_fingerprint(0, sg_str_cut(&rest, '\n')),
                                 version, read_at };

    sg_zone_lock(zone);

    /*
     * A reply that is older than the feed's cursor is not cached.  It may lack
     * a change that the feed has delivered already, and will not deliver again.
     * Nor is one to a superseded worker, since it may be from another Redis.
     */

    if (text.len == 0 || version == 0 || version < zone->changes_cursor
        || sg_node_is_superseded())
    {
        if (text.len == 0) {
            sg_ring_cache_remove(&zone->ring_cache, sg_account_id_name(wanted));
        }

        sg_zone_unlock(zone);
        return;
    }

    if (zone->changes_cursor == 0) {
        zone->changes_cursor = version;
    }

    /*
     * A workspace without an entry has no record of its changes.  So if this
     * node has changed any account since the lookup began, the reply may lack a
     * change of this one.  It then makes no entry, and is not valid as a copy.
     */

    if (changes == zone->account_changes
        && sg_table_get(&zone->versions, sg_version_name(header.workspace), 0)
                   .expires
               == 0)
    {
        (void) sg_table_put(&zone->versions, sg_version_name(header.workspace),
                            (sg_window_t){ version, SG_NEVER }, 0);
    }

    (void) sg_ring_cache_put(&zone->ring_cache, sg_account_id_name(wanted),
                             sg_str(&header, sizeof(header)), text);

    sg_zone_unlock(zone);
}


/*
 * Raises a workspace's entry in the table of versions, if it has one.  The zone
 * is locked.
 */
static void
sg_cache_raise_version(sg_str_t workspace, uint64_t version)
{
    sg_name_t   name = sg_version_name(sg_fingerprint(0, workspace));
    sg_window_t changed = sg_table_get(&sg_node.zone->versions, name, 0);

    changed.count = ngx_max(changed.count, version);
    (void) sg_table_put(&sg_node.zone->versions, name, changed, 0);
}


void
sg_cache_change(sg_str_t workspace, uint64_t version)
{
    if (version == 0) {
        return;
    }

    sg_zone_lock(sg_node.zone);

    sg_node.zone->account_changes++;

    /*
     * A version from another Redis could be above those of all later copies.  So
     * a superseded worker invalidates the copies by removing the entry.
     */

    if (sg_node_is_superseded()) {
        (void) sg_table_put(&sg_node.zone->versions,
                            sg_version_name(sg_fingerprint(0, workspace)),
                            (sg_window_t){ 0, 0 }, 0);

    } else {
        sg_cache_raise_version(workspace, version);
    }

    sg_zone_unlock(sg_node.zone);
}


static bool
sg_changes_encode(sg_redis_call_t *call, sg_command_t *cmd)
{
    sg_changes.cursor = sg_node.zone->changes_cursor;
    if (sg_changes.cursor == 0) {
        return false;
    }

    sg_layout_plain_key(cmd, SG_ACCOUNTS_TAG, "changes");
    sg_command_number(cmd, sg_changes.cursor);
    sg_command_number(cmd, SG_CHANGES_PAGE);

    return true;
}


/* The zone is locked. */
static void
sg_changes_apply(redisReply *reply, uint64_t read_at)
{
    size_t     i;
    sg_zone_t *zone = sg_node.zone;

    for (i = 1; i + 1 < reply->elements; i += 2) {
        sg_cache_raise_version(
            sg_str(reply->element[i]->str, reply->element[i]->len),
            reply->element[i + 1]->integer);
    }

    /*
     * A cursor of 0 means that changes were missed, so no copy can be trusted.
     * A page that is not full is the end of the feed, which confirms all
     * copies.
     */

    if (reply->element[0]->integer == 0) {
        sg_table_clear(&zone->versions);
        sg_table_clear(&zone->ring_cache.index);

    } else if (reply->elements / 2 < SG_CHANGES_PAGE) {
        zone->changes_confirmed = ngx_max(zone->changes_confirmed, read_at);
    }

    ngx_memory_barrier();
    zone->changes_cursor = reply->element[0]->integer;
}


static void
sg_changes_done(sg_redis_call_t *call, redisReply *reply)
{
    sg_changes.busy = false;

    if (!sg_reply_has_integers(reply, 1)) {
        return;
    }

    sg_zone_lock(sg_node.zone);

    if (sg_node.zone->changes_cursor == sg_changes.cursor
        && !sg_node_is_superseded())
    {
        sg_changes_apply(reply, call->submitted);
    }

    sg_zone_unlock(sg_node.zone);

    if (reply->elements / 2 == SG_CHANGES_PAGE) {
        sg_cache_poll();
    }
}


void
sg_cache_poll(void)
{
    if (sg_changes.busy || sg_node.zone->changes_cursor == 0
        || sg_node_is_superseded())
    {
        return;
    }

    sg_changes.call = (sg_redis_call_t){ .script = &sg_changes_script,
                                         .encode = sg_changes_encode,
                                         .done = sg_changes_done };

    sg_changes.busy = sg_redis_submit(sg_node.redis, SG_ACCOUNTS_TAG,
                                      &sg_changes.call);
}
