/*
 * The step that makes a new batch of the inputs that have failed in the batch
 * api->task, with the same dataset and options.  It stands in the place of
 * sg_trigger_from_body().
 */

#ifndef SG_BATCH_RETRY_H
#define SG_BATCH_RETRY_H

#include "api/sg_api.h"


ngx_int_t sg_batch_retry(sg_api_t *api);

#endif
