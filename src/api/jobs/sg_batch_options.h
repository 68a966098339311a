/*
 * The query parameters of the job routes.
 */

#ifndef SG_BATCH_OPTIONS_H
#define SG_BATCH_OPTIONS_H

#include "api/sg_api.h"


/*
 * A step that reads the query into api->options, and checks the parameters that
 * say how a snapshot is formatted and split.
 */
ngx_int_t sg_jobs_read_options(sg_api_t *api);

/*
 * Checks "format", "compress", "include_errors" and "batch_size" in any object.
 * If one is wrong, returns false and leaves the error in the reader.
 */
bool sg_jobs_check_options(sg_reader_t *reader, json_t *options);

#endif
