/*
 * What the steps for workspaces and keys share: store calls to the registry,
 * which is the accounts that Redis holds.
 */

#ifndef SG_ADMIN_REGISTRY_H
#define SG_ADMIN_REGISTRY_H

#include "api/sg_reply.h"
#include "store/accounts/sg_registry.h"


#define SG_NO_WORKSPACE "There is no workspace \"%V\"."


/*
 * Runs an operation of registry.lua on the workspace api->id, and takes over
 * "args".  On a gate without a registry, the result says at once that there is
 * no such workspace.
 */
ngx_int_t sg_admin_registry_call(sg_api_t *api, const char *operation,
                                 json_t *args);

/*
 * Call this with the result.  If the registry has refused, it sets an error as
 * the answer and returns true.  It also applies a change to this node's cache.
 */
bool sg_admin_registry_refused(sg_api_t *api);

/*
 * The last step of a change.  The first answers with api->answer, and the
 * second with 204.
 */
ngx_int_t sg_admin_registry_written(sg_api_t *api);
ngx_int_t sg_admin_registry_removed(sg_api_t *api);

#endif
