/*
 * A node's copies of the accounts that Redis holds.
 *
 * Their text is in shared memory, so it serves all workers and outlives a
 * reload; each worker keeps what it has parsed.  Every change in Redis has a
 * rising version, and a feed that names its workspace.  A copy has the version
 * at which it was read, and counts while its workspace has an entry in the
 * table of versions that is no newer; so an entry that is evicted only costs
 * lookups.  The feed is polled, which leaves no notification to be lost.
 */

#ifndef SG_CACHE_H
#define SG_CACHE_H

#include "core/shm/sg_table.h"
#include "store/sg_store_conf.h"


/* A key's digest, or that of a workspace's id. */
typedef struct {
    sg_digest_t digest;
    uint64_t    is_key;
} sg_account_id_t;

/* A workspace and, if one was wanted, a key of it. */
typedef struct {
    sg_arena_t     arena;
    sg_workspace_t workspace;
    sg_key_t       key;
    bool           usable;   /* this configuration has its plan */
    uint64_t       position; /* on the shelf */
    size_t         refs;
} sg_account_t;

typedef enum {
    SG_CACHE_NONE,
    SG_CACHE_EXPIRED, /* for longer than "stale=" */
    SG_CACHE_STALE,   /* to be used only if Redis cannot be asked */
    SG_CACHE_FRESH
} sg_cache_state_e;


/* Takes the text of lookup.lua.  NULL without memory. */
sg_account_t *sg_account_parse(const sg_account_id_t *wanted, sg_str_t text);

/* The account may be NULL. */
void sg_account_release(sg_account_t *account);

sg_name_t sg_account_id_name(const sg_account_id_t *wanted);

/* Gives an account to release, if the copy is as good as "least". */
sg_cache_state_e sg_cache_get(const sg_account_id_t *wanted,
                              sg_cache_state_e least, sg_account_t **account);

/* What Redis had at that version, when it was asked.  No text: nothing. */
void sg_cache_put(const sg_account_id_t *wanted, sg_str_t text,
                  uint64_t version, uint64_t asked);

/* Drops the copies of a workspace that are older than the version. */
void sg_cache_change(sg_str_t workspace, uint64_t version);

void sg_cache_poll(void);

#endif
