/*
 * The steps that read a finished batch: to send it, or to see whether it can be
 * delivered.
 */

#ifndef SG_DOWNLOAD_H
#define SG_DOWNLOAD_H

#include "api/sg_api.h"


ngx_int_t sg_download_prepare(sg_api_t *api);
ngx_int_t sg_download_begin(sg_api_t *api);

/* The second repeats both, and ends the request. */
ngx_int_t sg_download_fill(sg_api_t *api);
ngx_int_t sg_download_send(sg_api_t *api);

/* Goes through all files of the call's first delivery. */
ngx_int_t sg_download_measure(sg_api_t *api);
ngx_int_t sg_download_measured(sg_api_t *api);

#endif
