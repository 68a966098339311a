/*
 * Carries counts to their workspace's activity.
 *
 * For Redis, a worker packs them into entries of the log (see
 * sg_activity_log.h), and sends those once a second.  While Redis is away it
 * keeps the latest 2 MiB, which are about 100,000 items.
 */

#ifndef SG_ACTIVITY_FEED_H
#define SG_ACTIVITY_FEED_H

#include "core/limits/sg_activity_record.h"
#include "store/sg_store_call.h"


/* "minute" counts from 1970. */
void sg_activity_feed_add(sg_str_t id, uint64_t fingerprint, uint32_t minute,
                          const sg_activity_t *activity);

/* Sends what this worker has gathered: at once with "all", or else if due. */
void sg_activity_feed_flush(bool all);

/* Needs Redis. */
ngx_int_t sg_activity_forget(sg_store_call_t *call, sg_str_t workspace);

#endif
