/*
 * Plans, workspaces and keys.  Nothing here changes once it is loaded.
 */

#ifndef SG_ACCOUNTS_H
#define SG_ACCOUNTS_H

#include "core/base/sg_address.h"
#include "core/base/sg_arena.h"
#include "core/base/sg_digest.h"
#include "core/inspect/sg_domains.h"
#include "core/limits/sg_rate.h"
#include "core/limits/sg_refusal.h"


#define SG_ID_MAX 64
#define SG_ID_RULE                                                             \
    "1 to 64 letters, digits or characters of \"._-@+:\", and not \".\" or \"..\""

#define SG_UNMETERED   (-1)
#define SG_NO_QUOTA    (-1)
#define SG_MAX_BATCH   50000
#define SG_MAX_CREDITS INT64_C(1000000000000)

/* These stay below 2^53, up to which Lua's numbers in Redis are exact. */
#define SG_MAX_BALANCE (1000 * SG_MAX_CREDITS)
#define SG_MAX_STORAGE INT64_C(1000000000000000)

#define sg_is_metered(workspace)                                               \
    ((workspace)->limits.monthly_credits != SG_UNMETERED)

/* For an unmetered workspace whose charges are counted, more than it can use. */
#define sg_monthly_credits(workspace)                                          \
    (sg_is_metered(workspace) ? (workspace)->limits.monthly_credits            \
                              : SG_MAX_BALANCE)

#define SG_CEILINGS_MAX 2

/* The start of a next plan, while that is not known. */
#define SG_UNDATED INT64_MAX


typedef struct {
    const sg_rates_t *rates;
    const sg_rates_t *workspace_rates; /* NULL: none */
    int64_t           concurrency;
    int64_t           monthly_credits;
    int64_t           overage_credits;
    int64_t           max_batch_size;
    int64_t           running_jobs;
    int64_t           storage_bytes;
} sg_limits_t;

typedef struct sg_key_s       sg_key_t;
typedef struct sg_next_plan_s sg_next_plan_t;

typedef struct {
    sg_str_t    id;
    sg_limits_t limits;
} sg_plan_t;

/*
 * "text" has the workspace's fields as JSON. It and "keys" are set only for a
 * workspace from the accounts file.
 */
typedef struct {
    sg_str_t        id;
    sg_str_t        text;
    sg_str_t        plan;
    sg_str_t        metadata; /* compact JSON; empty if it has none */
    sg_str_t        webhook;  /* a URL, which may hold a secret; or empty */
    uint64_t        fingerprint;
    sg_limits_t     limits; /* the plan's, with the workspace's overrides */
    int64_t         billing_day;
    bool            suspended;
    int64_t         expires;
    sg_next_plan_t *next_plan; /* NULL: none */
    const sg_key_t *keys;
    size_t          nkeys;

    const sg_domain_lists_t *domains; /* NULL: any */
} sg_workspace_t;

/* A worker may set the last two fields later; see sg_next_plan.h. */
struct sg_next_plan_s {
    sg_workspace_t workspace; /* as it is on that plan */
    int64_t        starts;    /* in seconds since 1970, or SG_UNDATED */
    bool           listed;    /* among the changes in its history */
};

typedef struct {
    size_t    n;
    sg_str_t *name;
} sg_scopes_t;

/*
 * The credits that a key may use in a period, within its workspace's.  Keys
 * that have a ceiling of the same id use it up together.  Stored: the id.
 */
typedef struct {
    uint64_t id; /* 0: there is none */
    int64_t  monthly_credits;
} sg_ceiling_t;

typedef struct {
    sg_ceiling_t ceiling[SG_CEILINGS_MAX]; /* its own, and then its maker's */
} sg_ceilings_t;

struct sg_key_s {
    sg_digest_t           digest;
    sg_str_t              id;
    sg_str_t              text;
    uint64_t              fingerprint;
    const sg_workspace_t *workspace;
    const sg_key_t       *on_next_plan; /* if its workspace has one */
    const sg_rates_t     *rates;
    const sg_scopes_t    *scopes;   /* NULL: all scopes */
    const sg_cidrs_t     *allow;    /* NULL: any address */
    const sg_ceilings_t  *ceilings; /* NULL: none */
    int64_t               expires;
    bool                  revoked;
    bool                  is_user; /* a dashboard user, not a real key */
    bool                  manage;

    const sg_domain_lists_t *domains; /* NULL: any of its workspace's */
};

/* Starts as all zeroes. */
typedef struct {
    sg_arena_t      arena;
    sg_plan_t      *plans; /* sorted by id */
    size_t          nplans;
    sg_workspace_t *workspaces;
    size_t          nworkspaces;

    /* Keys by digest, with open addressing.  At most half full. */
    const sg_key_t **index;

    size_t                 index_mask;
    const sg_workspace_t **by_id;        /* sorted by id */
    const sg_workspace_t  *metered;      /* any metered one, or NULL */
    const sg_key_t        *with_ceiling; /* any key that has one, or NULL */

    /* Any workspace whose next plan has no date in the file, or NULL. */
    const sg_workspace_t *undated;
} sg_accounts_t;


/*
 * Whether the text follows SG_ID_RULE, which lets ids go into logs, headers,
 * JSON and Redis keys without escaping.
 */
bool sg_id_valid(sg_str_t id);

bool sg_accounts_reserve(sg_accounts_t *accounts, size_t nplans,
                         size_t nworkspaces, size_t nkeys);

/*
 * Adds the key to the index and returns NULL, unless another key has the same
 * digest.  Then it returns that key.
 */
const sg_key_t *sg_accounts_add_key(sg_accounts_t  *accounts,
                                    const sg_key_t *key);

/*
 * Call it after adding all plans, and again after adding all workspaces.  The
 * lookups by id depend on it.
 */
void sg_accounts_sort(sg_accounts_t *accounts);

const sg_plan_t *sg_accounts_plan(const sg_accounts_t *accounts, sg_str_t id);

/* The position in "by_id" of the first workspace that sorts after the id. */
size_t sg_accounts_after(const sg_accounts_t *accounts, sg_str_t id);

const sg_workspace_t *sg_accounts_workspace(const sg_accounts_t *accounts,
                                            sg_str_t             id);

void sg_accounts_free(sg_accounts_t *accounts);

const sg_key_t *sg_accounts_find(const sg_accounts_t *accounts,
                                 const sg_digest_t   *digest);

/* False if the key is NULL, expired or revoked.  "now" is in seconds. */
bool sg_key_valid(const sg_key_t *key, int64_t now);

bool sg_scopes_contain(const sg_scopes_t *scopes, sg_str_t scope);

/* Every key has the empty scope. */
bool sg_key_has_scope(const sg_key_t *key, sg_str_t scope);

/*
 * Checks a verified key's allowed addresses, its workspace's suspension and its
 * scopes.  A NULL address or an empty scope skips that check.
 */
sg_code_e sg_key_authorize(const sg_key_t *key, const sg_address_t *address,
                           sg_str_t scope);

#endif
