/*
 * What the routes that read a history share: their query, who may see what, and
 * waiting for the journal to be summed up.
 */

#ifndef SG_HISTORY_QUERY_H
#define SG_HISTORY_QUERY_H

#include "api/sg_reply.h"


#define SG_DAY_SECONDS 86400


/* A step that refuses the request unless the gate keeps a history. */
ngx_int_t sg_history_require(sg_api_t *api);

/*
 * Reads the options "from" and "to" as days.  One that is absent is left as it
 * is.  This and the next leave a mistake for sg_api_invalid().
 */
bool sg_history_query_range(sg_api_t *api, int64_t *from, int64_t *to);

/* Takes a number and the dot after it from api->cursor; 0 from an empty one. */
bool sg_history_cursor_take(sg_api_t *api, int64_t *number);

/* The id of the caller's key if that is restricted, and else an empty text. */
sg_str_t sg_history_own_key(sg_api_t *api);

/* Refuses such a key what "subject" names. */
ngx_int_t sg_history_refuse_key(sg_api_t *api, const char *subject);

/*
 * Call this with the result of any call of sg_history_calls.h.  If it returns
 * true, the step must return sg_history_repeat() of the step that made the call.
 */
bool      sg_history_is_behind(sg_api_t *api);
ngx_int_t sg_history_repeat(sg_api_t *api, sg_api_step_pt step);

#endif
