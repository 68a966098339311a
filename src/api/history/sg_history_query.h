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
 * Reads the query into api->options, as texts.  It may have only the parameters
 * in "names".  Sets api->cursor, and api->limit, which is "limit" by default.
 * This and the next two leave a mistake for sg_api_invalid().
 */
bool sg_history_query_read(sg_api_t *api, const char *names, size_t limit);

/* Reads "from" and "to" as days.  One that is absent is left as it is. */
bool sg_history_query_range(sg_api_t *api, int64_t *from, int64_t *to);

/* Takes a number and the dot after it from api->cursor; 0 from an empty one. */
bool sg_history_cursor_take(sg_api_t *api, int64_t *number);

#define sg_history_option(api, name)                                           \
    sg_json_text(json_object_get((api)->options, name))

#define sg_history_bad_cursor(api)                                             \
    sg_reader_fail(&(api)->loader.reader, "cursor",                            \
                   "must be the \"next\" of the page before")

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
