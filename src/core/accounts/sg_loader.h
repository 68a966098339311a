/*
 * Reads one plan, workspace or key from JSON.  The fields are the same in the
 * accounts file, in the admin API and in Redis.
 */

#ifndef SG_LOADER_H
#define SG_LOADER_H

#include "core/accounts/sg_accounts.h"
#include "core/json/sg_reader.h"


#define SG_PLAN_FIELDS                                                         \
    "concurrency rate monthly_credits overage_credits max_batch_size "         \
    "running_jobs storage_bytes workspace_rate"
#define SG_DOMAIN_FIELDS "allow_domains deny_domains "
#define SG_WORKSPACE_FIELDS                                                    \
    SG_DOMAIN_FIELDS                                                           \
    "plan next_plan next_plan_at billing_day suspended expires metadata "      \
    "webhook " SG_PLAN_FIELDS
#define SG_KEY_FIELDS                                                          \
    SG_DOMAIN_FIELDS                                                           \
    "id sha256 expires revoked scopes allow rate rate_within_plan "            \
    "replaced_by manage monthly_credits ceiling maker_ceiling maker_credits"


typedef struct {
    sg_reader_t          reader;
    sg_arena_t          *arena;
    const sg_accounts_t *accounts; /* for their plans */
} sg_loader_t;


/*
 * Returns true if "piece" is not NULL.  Otherwise reports that memory has run
 * out.
 */
bool sg_load_allocated(sg_loader_t *ld, const void *piece);

bool sg_load_id(sg_loader_t *ld, const char *field, sg_str_t text,
                sg_str_t *id);

/* The caller has checked that the object has no unknown fields. */
bool sg_load_plan(sg_loader_t *ld, sg_str_t id, json_t *object,
                  sg_plan_t *plan);
bool sg_load_workspace(sg_loader_t *ld, sg_str_t id, json_t *object,
                       sg_workspace_t *ws);

/*
 * These two come last, since each makes a copy of what has been loaded, as it
 * will be on the next plan.  The workspace's goes before its keys are loaded.
 */
bool sg_load_next_plan(sg_loader_t *ld, json_t *object, sg_workspace_t *ws);
bool sg_load_key_on_next_plan(sg_loader_t *ld, json_t *object, sg_key_t *key);

/* Loads all fields but "sha256", which sg_load_digest() reads. */
bool sg_load_key(sg_loader_t *ld, json_t *object,
                 const sg_workspace_t *workspace, sg_key_t *key);
bool sg_load_digest(sg_loader_t *ld, json_t *object, sg_digest_t *digest);

/* Loads only the ceilings, of a key that has "monthly_credits". */
bool sg_load_ceilings(sg_loader_t *ld, json_t *object,
                      const sg_workspace_t *workspace, sg_ceilings_t *ceilings);

/*
 * Copies the object into the arena as compact JSON, without "keys", "sha256"
 * and nulls.
 */
bool sg_load_text(sg_loader_t *ld, json_t *object, sg_str_t *text);

#endif
