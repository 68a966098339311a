/*
 * Reads and checks what the client of an API request has sent: the id in the
 * path, the body and the caller.  Each function that
 * returns ngx_int_t returns what a step does.
 */

#ifndef SG_API_INPUT_H
#define SG_API_INPUT_H

#include "api/sg_api.h"


/*
 * Runs before the first step of every route.  It checks api->id and, unless the
 * route is an upload, parses the body into api->body.
 */
ngx_int_t sg_api_read_input(sg_api_t *api);

/*
 * A route that has this step is an upload.  Its body may be large, so it is
 * read only by this step, and earlier ones can refuse it unread.  It is not
 * parsed but left in nginx's temporary file.  It is in memory only if nginx has
 * read it before the route, as with "client_body_early_read".
 */
ngx_int_t sg_api_upload(sg_api_t *api);
bool      sg_api_is_upload(const sg_api_t *api);

/*
 * A step that sets api->workspace to that of the caller whom the gate has
 * verified.
 */
ngx_int_t sg_api_require_caller(sg_api_t *api);

/* A step that refuses a body that has any field. */
ngx_int_t sg_api_require_no_fields(sg_api_t *api);

#endif
