/*
 * What a service answers.
 */

#ifndef SG_REPLY_H
#define SG_REPLY_H

#include "api/sg_api.h"


/* These set the answer, take over any JSON, and return NGX_DONE. */
ngx_int_t sg_api_reply(sg_api_t *api, ngx_uint_t status, json_t *answer);
ngx_int_t sg_api_page(sg_api_t *api, const char *name, json_t *items,
                      json_t *next);

/* With ngx_sprintf()'s formats, or NULL for the code's own message. */
ngx_int_t sg_api_fail(sg_api_t *api, sg_code_e code, const char *format, ...);

/* With the mistake that the loader's reader has found. */
ngx_int_t sg_api_invalid(sg_api_t *api);

/* The request is to be finalized with the result. */
ngx_int_t sg_api_send(sg_api_t *api);

/* Only that of the answer's status; a length of -1 is not known. */
ngx_int_t sg_api_send_header(sg_api_t *api, sg_str_t type, off_t length);

#endif
