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

/*
 * Adds an object of strings to api->options, as if the query had ended with
 * them.  This and the next fail as the one above does.
 */
bool sg_jobs_take_options(sg_api_t *api, json_t *texts);

/*
 * Checks the options that say which records and fields a new batch has, and
 * puts them into the spec of api->task.
 */
bool sg_jobs_store_options(sg_api_t *api);

/*
 * Gives "options" the "include_errors" with which the batch api->task was made,
 * unless they have their own.  Returns false without memory.
 */
bool sg_jobs_inherit_options(sg_api_t *api, json_t *options);

/*
 * A step for the routes that start a batch.  Its inputs are priced only as they
 * are scraped, so it refuses a request that has an X-Max-Cost.
 */
ngx_int_t sg_jobs_refuse_max_cost(sg_api_t *api);

#endif
