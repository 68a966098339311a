/*
 * Refuses inputs, and holds batches back, when their workspace has no room in
 * the spool.  storage_count.lua has the rules.
 */

#ifndef SG_QUOTA_H
#define SG_QUOTA_H

#include "api/sg_api.h"


/*
 * These steps refuse an upload by its declared length, before it is read.  They
 * reserve nothing: the writer of the inputs does that.
 */
ngx_int_t sg_quota_measure(sg_api_t *api);
ngx_int_t sg_quota_check(sg_api_t *api);
ngx_int_t sg_quota_checked(sg_api_t *api);

/*
 * Call this with a result of sg_storage_reserve() for "wanted" bytes.  If there
 * is no room, it sets an error as the answer and returns true.
 */
bool sg_quota_refused(sg_api_t *api, int64_t wanted);

/* Answers that the spool's disk is full. */
ngx_int_t sg_quota_disk_full(sg_api_t *api);

/* What a running batch waits for, as "code" and "message"; NULL if nothing. */
json_t *sg_quota_waiting(sg_storage_e outcome);

#endif
