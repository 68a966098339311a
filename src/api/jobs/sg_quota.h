/*
 * Refuses inputs, and holds batches back, when their workspace has no room in
 * the spool.  storage_count.lua has the rules.
 */

#ifndef SG_QUOTA_H
#define SG_QUOTA_H

#include "api/sg_api.h"


/*
 * A step that refuses an upload by its declared length, before it is read.  It
 * reserves nothing: the steps of sg_trigger.h do that.
 */
ngx_int_t sg_quota_check_upload(sg_api_t *api);

/* Sets the answer for a result that begins with SG_TASKS_NO_ROOM. */
ngx_int_t sg_quota_refuse(sg_api_t *api);

/* What a running batch waits for, as "code" and "message"; NULL if nothing. */
json_t *sg_quota_waiting(sg_storage_e outcome);

#endif
