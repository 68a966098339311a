/*
 * What the steps for workspaces and for keys share: calls of the registry.
 */

#ifndef SG_ADMIN_REGISTRY_H
#define SG_ADMIN_REGISTRY_H

#include "api/sg_reply.h"
#include "store/accounts/sg_registry.h"


#define SG_NO_WORKSPACE "There is no workspace \"%V\"."


/* Takes over "args".  Of a gate without a registry, no workspace is found. */
ngx_int_t sg_admin_registry_call(sg_api_t *api, const char *operation,
                                 json_t *args);

/* Sets the answer and returns true if the registry has refused. */
bool sg_admin_registry_refused(sg_api_t *api);

/* Steps that answer a change. */
ngx_int_t sg_admin_registry_written(sg_api_t *api);
ngx_int_t sg_admin_registry_removed(sg_api_t *api);

#endif
