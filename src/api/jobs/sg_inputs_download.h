/*
 * The steps that send a finished batch's pending or failed inputs, as a JSON
 * list that "trigger" takes.  The second comes between those of sg_stream.h.
 */

#ifndef SG_INPUTS_DOWNLOAD_H
#define SG_INPUTS_DOWNLOAD_H

#include "api/sg_api.h"


ngx_int_t sg_inputs_download_begin(sg_api_t *api);

/* Refuses a batch whose pending inputs are no longer stored. */
ngx_int_t sg_inputs_download_check(sg_api_t *api);

#endif
