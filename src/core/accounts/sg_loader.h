/*
 * Reads one plan or workspace from JSON.  The fields are the same in the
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
 * Makes a copy of the workspace as it will be on the next plan.  So call it once
 * all else of the workspace is loaded, but before its keys.
 */
bool sg_load_next_plan(sg_loader_t *ld, json_t *object, sg_workspace_t *ws);

/* For the fields that workspaces and keys have in common. */
bool sg_load_rates(sg_loader_t *ld, json_t *object, const char *field,
                   const sg_rates_t **result);
bool sg_load_domain_lists(sg_loader_t *ld, json_t *object,
                          const sg_domain_lists_t **result);

/*
 * Allocates "header" bytes, followed by "item" bytes for each element of the
 * field.
 */
void *sg_load_list(sg_loader_t *ld, json_t *object, const char *field,
                   size_t header, size_t item);

/*
 * Copies the object into the arena as compact JSON, without "keys", "sha256"
 * and nulls.
 */
bool sg_load_text(sg_loader_t *ld, json_t *object, sg_str_t *text);

#endif
