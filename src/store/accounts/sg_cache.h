/*
 * A node's cache of the accounts that Redis holds.
 *
 * The text of an account is in the zone's ring cache, so it serves all workers
 * and outlives a reload.  Each worker also keeps the accounts that it has
 * parsed.  That an account does not exist is never cached, so made-up keys take
 * no room.
 *
 * Every change in Redis gets a higher version than the last, and an entry in a
 * feed that names its workspace.  The node polls that feed, so there is no
 * notification that could be lost.  The zone's table of versions has the latest
 * known version of each cached workspace, and each copy has the version at
 * which it was read.
 *
 * Invariant: a copy is valid only while its workspace has an entry in that
 * table which is no newer than the copy.  So one change invalidates all keys of
 * a workspace, and an entry that is evicted only costs lookups.
 *
 * The state of a valid copy depends on how long ago it was last confirmed,
 * either by its own lookup or by a poll that reached the end of the feed:
 *
 *   fresh     under SG_CACHE_FRESH_FOR ago, and it was read under
 *             SG_CACHE_MAX_AGE ago.  It is used without asking Redis
 *   stale     under "stale=" ago.  It is used only if Redis cannot be asked
 *   expired   longer ago.  It is not used, and only shows that the account existed
 */

#ifndef SG_CACHE_H
#define SG_CACHE_H

#include "core/shm/sg_table.h"
#include "store/sg_store_conf.h"


/* Identifies an account by the digest of a key, or of a workspace's id. */
typedef struct {
    sg_digest_t digest;
    uint64_t    is_key;
} sg_account_id_t;

/*
 * A workspace and, if one was asked for, a key of it.  Each search that found
 * it has a reference, and so has the worker's table of parsed accounts.
 */
typedef struct {
    sg_arena_t     arena;
    sg_workspace_t workspace;
    sg_key_t       key;

    /* false if it does not load, as when its plan is unknown */
    bool     usable;
    uint64_t position; /* of its text in the ring cache */
    size_t   refs;
} sg_account_t;

typedef enum {
    SG_CACHE_NONE, /* there is no valid copy */
    SG_CACHE_EXPIRED,
    SG_CACHE_STALE,
    SG_CACHE_FRESH
} sg_cache_state_e;


/*
 * Parses the text that lookup.lua returns, into an account with one reference.
 * NULL without memory.
 */
sg_account_t *sg_account_parse(const sg_account_id_t *wanted, sg_str_t text);

/* Adds a reference, and returns the account. */
sg_account_t *sg_account_retain(sg_account_t *account);

/* Drops a reference, and frees the account with the last.  It may be NULL. */
void sg_account_release(sg_account_t *account);

sg_name_t sg_account_id_name(const sg_account_id_t *wanted);

/*
 * Returns the state of the copy.  If that is "min_state" or better, it also
 * sets *account, which must be NULL before, to a reference that the caller must
 * release.
 */
sg_cache_state_e sg_cache_get(const sg_account_id_t *wanted,
                              sg_cache_state_e       min_state,
                              sg_account_t         **account);

/*
 * Stores the reply to a lookup that was submitted at the time "read_at", when
 * the zone's "account_changes" was "changes".  An empty text means that the
 * account does not exist, and removes the copy.
 */
void sg_cache_put(const sg_account_id_t *wanted, sg_str_t text,
                  uint64_t version, uint64_t read_at, uint64_t changes);

/*
 * Invalidates the copies of a workspace that are older than the version.  A
 * version of 0 means that nothing has changed.
 */
void sg_cache_change(sg_str_t workspace, uint64_t version);

/* Reads the feed of changes from the node's cursor on. */
void sg_cache_poll(void);

#endif
