/*
 * Plans, workspaces and keys.  Nothing here changes once it is loaded.
 */

#ifndef SG_ACCOUNTS_H
#define SG_ACCOUNTS_H

#include "core/base/sg_address.h"
#include "core/base/sg_arena.h"
#include "core/base/sg_digest.h"
#include "core/limits/sg_rate.h"
#include "core/limits/sg_refusal.h"


#define SG_ID_MAX  64
#define SG_ID_RULE "1 to 64 letters, digits or characters of \"._-@+:\""

#define SG_UNMETERED   (-1)
#define SG_MAX_BATCH   50000
#define SG_MAX_CREDITS INT64_C(1000000000000)

/* Redis's scripts count exactly up to 2^53. */
#define SG_MAX_BALANCE (1000 * SG_MAX_CREDITS)

#define sg_is_metered(workspace)                                               \
    ((workspace)->limits.monthly_credits != SG_UNMETERED)


typedef struct {
    const sg_rates_t *rates;
    int64_t           concurrency;
    int64_t           monthly_credits;
    int64_t           max_batch_size;
    int64_t           running_jobs;
} sg_limits_t;

typedef struct sg_key_s sg_key_t;

typedef struct {
    sg_str_t    id;
    sg_limits_t limits;
} sg_plan_t;

/* "text", the fields as JSON, and "keys" are set only for what the file has. */
typedef struct {
    sg_str_t        id;
    sg_str_t        text;
    sg_str_t        plan;
    uint64_t        fingerprint;
    sg_limits_t     limits; /* the plan's, with the workspace's overrides */
    int64_t         billing_day;
    bool            suspended;
    const sg_key_t *keys;
    size_t          nkeys;
} sg_workspace_t;

typedef struct {
    size_t    n;
    sg_str_t *name;
} sg_scopes_t;

struct sg_key_s {
    sg_digest_t           digest;
    sg_str_t              id;
    sg_str_t              text;
    uint64_t              fingerprint;
    const sg_workspace_t *workspace;
    const sg_rates_t     *rates;
    const sg_scopes_t    *scopes; /* NULL: all */
    const sg_cidrs_t     *allow;  /* NULL: any address */
    int64_t               expires;
    bool                  revoked;
    bool                  is_user; /* it stands for a dashboard user */
};

/* Starts as all zeroes. */
typedef struct {
    sg_arena_t       arena;
    sg_plan_t       *plans; /* sorted */
    size_t           nplans;
    sg_workspace_t  *workspaces;
    size_t           nworkspaces;
    const sg_key_t **index; /* open addressing by digest, at most half full */
    size_t           index_mask;
    const sg_workspace_t **by_id;   /* sorted */
    const sg_workspace_t  *metered; /* any that is */
} sg_accounts_t;


/* Ids go into logs, headers, JSON and Redis keys as they are. */
bool sg_id_valid(sg_str_t id);

bool sg_accounts_reserve(sg_accounts_t *accounts, size_t nplans,
                         size_t nworkspaces, size_t nkeys);

/* Returns the key that already has this digest, or NULL once it is added. */
const sg_key_t *sg_accounts_add_key(sg_accounts_t  *accounts,
                                    const sg_key_t *key);

/* Once all plans are there, and again once all workspaces are. */
void sg_accounts_sort(sg_accounts_t *accounts);

const sg_plan_t *sg_accounts_plan(const sg_accounts_t *accounts, sg_str_t id);

/* The position in "by_id" of the first workspace that sorts after the id. */
size_t sg_accounts_after(const sg_accounts_t *accounts, sg_str_t id);

const sg_workspace_t *sg_accounts_workspace(const sg_accounts_t *accounts,
                                            sg_str_t             id);

void sg_accounts_free(sg_accounts_t *accounts);

const sg_key_t *sg_accounts_find(const sg_accounts_t *accounts,
                                 const sg_digest_t   *digest);

/* False when it is NULL, expired or revoked.  "now" is in seconds. */
bool sg_key_valid(const sg_key_t *key, int64_t now);

/* Whether a verified key may call from there, which is NULL for anywhere, with a
 * scope that may be empty. */
sg_code_e sg_key_authorize(const sg_key_t *key, const sg_address_t *address,
                           sg_str_t scope);

#endif
