/*
 * The steps of the admin API for the history that customers do not have: that
 * of all workspaces, and the pieces of an export.
 */

#ifndef SG_ADMIN_HISTORY_H
#define SG_ADMIN_HISTORY_H

#include "api/sg_reply.h"


/* Comes before SG_HISTORY_PAGE. */
ngx_int_t sg_admin_history_begin(sg_api_t *api);

ngx_int_t sg_admin_history_export_begin(sg_api_t *api);
ngx_int_t sg_admin_history_export(sg_api_t *api);
ngx_int_t sg_admin_history_exported(sg_api_t *api);

ngx_int_t sg_admin_history_import_check(sg_api_t *api);
ngx_int_t sg_admin_history_import(sg_api_t *api);
ngx_int_t sg_admin_history_imported(sg_api_t *api);

#endif
