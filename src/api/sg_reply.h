/*
 * Sets and sends the answer to an API request.
 */

#ifndef SG_REPLY_H
#define SG_REPLY_H

#include "api/sg_api.h"


/*
 * The next four set the answer and return NGX_DONE, so a step can return their
 * result.  They take over the reference to any JSON that they are given.
 */
ngx_int_t sg_api_reply(sg_api_t *api, ngx_uint_t status, json_t *answer);
ngx_int_t sg_api_page(sg_api_t *api, const char *name, json_t *items,
                      json_t *next);

/*
 * An error.  The format is ngx_sprintf()'s, or NULL for the code's standard
 * message.
 */
ngx_int_t sg_api_fail(sg_api_t *api, sg_code_e code, const char *format, ...);

/*
 * A VALIDATION_FAILED error, with what the loader's reader has left in
 * api->error.
 */
ngx_int_t sg_api_invalid(sg_api_t *api);

/*
 * Sends the answer that was set.  Pass the result to
 * ngx_http_finalize_request().
 */
ngx_int_t sg_api_send(sg_api_t *api);

/*
 * Sends only the header, with api->status, for a step that streams the body
 * itself.  A length of -1 means that it is not known.
 */
ngx_int_t sg_api_send_header(sg_api_t *api, sg_str_t type, off_t length);

#endif
