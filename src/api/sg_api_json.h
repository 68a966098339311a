/*
 * Formats the values that appear in the answers of several routes.  Each
 * function returns a new reference.
 */

#ifndef SG_API_JSON_H
#define SG_API_JSON_H

#include "api/sg_api.h"


/*
 * The time that is "left" ms from now, to the nearest second.  It is null for a
 * ban that has no end.
 */
json_t *sg_api_time_json(uint64_t left);

/* A time in seconds since 1970, or NULL for INT64_MAX, which never comes. */
json_t *sg_api_date_json(int64_t time);

/* An array of texts such as "500/10s", or NULL for NULL. */
json_t *sg_api_rates_json(const sg_rates_t *rates);

/*
 * The balance of api->workspace.  The last store call must have been
 * sg_credits_show(), sg_credits_add() or sg_credits_set().
 */
json_t *sg_api_balance_json(sg_api_t *api);

/*
 * The credits of the key at that position.  The last store call must have been
 * sg_credits_show_ceilings(), with the same "ceilings".
 */
json_t *sg_api_ceilings_json(sg_api_t *api, const sg_ceilings_t *ceilings,
                             size_t position);

/* Null for a negative limit, which stands for none. */
json_t *sg_api_limit_json(int64_t limit);

json_t *sg_api_limits_json(const sg_limits_t *limits);

/* As sg_task_progress(), which cannot know that a batch waits for a runner. */
json_t *sg_api_progress_json(json_t *batch, bool no_runner);

/* A decoded path, escaped as in a URL. */
json_t *sg_api_path_json(ngx_pool_t *pool, sg_str_t path);

#endif
