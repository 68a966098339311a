/*
 * The steps with which the "scrape" route waits for the batch that it has made.
 * They poll Redis, and go on to the download when the batch is ready.  If it
 * fails, if "sync_wait" passes first, or if the download cannot begin, the
 * answer is 202 with its id.
 */

#ifndef SG_SYNC_WAIT_H
#define SG_SYNC_WAIT_H

#include "api/sg_api.h"


ngx_int_t sg_sync_wait_begin(sg_api_t *api);
ngx_int_t sg_sync_wait_poll(sg_api_t *api);
ngx_int_t sg_sync_wait_polled(sg_api_t *api);

#endif
