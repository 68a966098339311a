/*
 * Reads the query of an API request.  A function that returns false has left the
 * mistake for sg_api_invalid().
 */

#ifndef SG_API_QUERY_H
#define SG_API_QUERY_H

#include "api/sg_api.h"


/* A step that reads api->limit and api->cursor, and ignores other parameters. */
ngx_int_t sg_api_read_paging(sg_api_t *api);

/*
 * Reads the whole query into api->options, as texts.  It may have only the
 * parameters in "names".  Sets api->cursor, and api->limit, which is "limit" by
 * default.
 */
bool sg_api_query_read(sg_api_t *api, const char *names, size_t limit);

#define sg_api_option(api, name)                                               \
    sg_json_text(json_object_get((api)->options, name))

/* Reads one parameter that is "true" or "false", and false if it is absent. */
bool sg_api_query_flag(sg_api_t *api, const char *name, bool *flag);

/* Reads api->cursor as a number, which is 0 for the first page. */
bool sg_api_cursor_number(sg_api_t *api, uint64_t *position);

/* The "next" of a page, which that function reads back. */
#define sg_api_cursor_json(position)                                           \
    json_sprintf("%lld", (long long) (position))

#define sg_api_bad_cursor(api)                                                 \
    sg_reader_fail(&(api)->loader.reader, "cursor",                            \
                   "must be the \"next\" of the page before")

#endif
