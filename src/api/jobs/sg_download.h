/*
 * The steps that read a finished batch from the spool, either to send it or to
 * check that it can be delivered.
 *
 *   prepare  A thread goes through the records to learn the size and the CSV
 *            columns.  Most errors show here, while they can still be answered.
 *   begin    Hands the snapshot to the steps of sg_stream.h, which format it
 *            while they send it.
 */

#ifndef SG_DOWNLOAD_H
#define SG_DOWNLOAD_H

#include "api/sg_api.h"


ngx_int_t sg_download_prepare(sg_api_t *api);
ngx_int_t sg_download_begin(sg_api_t *api);

/*
 * These two go through every file that the first of api->deliveries would send,
 * and refuse the delivery if one is too large or cannot be made.
 */
ngx_int_t sg_download_measure(sg_api_t *api);
ngx_int_t sg_download_measured(sg_api_t *api);

#endif
