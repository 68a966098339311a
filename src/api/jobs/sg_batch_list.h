/*
 * The steps that list a workspace's batches, newest first.  Redis orders them
 * only by their ids, so the steps read a few at a time and filter them, until
 * the page is full.
 */

#ifndef SG_BATCH_LIST_H
#define SG_BATCH_LIST_H

#include "api/sg_api.h"


/* Checks the filters in api->options. */
ngx_int_t sg_batch_list_begin(sg_api_t *api);

/* The second answers, or goes back to the first. */
ngx_int_t sg_batch_list_read(sg_api_t *api);
ngx_int_t sg_batch_list_filter(sg_api_t *api);

#endif
