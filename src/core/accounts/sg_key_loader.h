/*
 * Reads one key from JSON, as sg_loader.h does a workspace.
 */

#ifndef SG_KEY_LOADER_H
#define SG_KEY_LOADER_H

#include "core/accounts/sg_loader.h"


#define SG_KEY_FIELDS                                                          \
    SG_DOMAIN_FIELDS                                                           \
    "id sha256 expires revoked scopes allow rate rate_within_plan "            \
    "replaced_by manage monthly_credits ceiling maker_ceiling maker_credits"


/* Loads all fields but "sha256", which sg_load_digest() reads. */
bool sg_load_key(sg_loader_t *ld, json_t *object,
                 const sg_workspace_t *workspace, sg_key_t *key);
bool sg_load_digest(sg_loader_t *ld, json_t *object, sg_digest_t *digest);

/* Loads only the ceilings, of a key that has "monthly_credits". */
bool sg_load_ceilings(sg_loader_t *ld, json_t *object,
                      const sg_workspace_t *workspace, sg_ceilings_t *ceilings);

/* Makes a copy of the loaded key, as it will be on its workspace's next plan. */
bool sg_load_key_on_next_plan(sg_loader_t *ld, json_t *object, sg_key_t *key);

#endif
