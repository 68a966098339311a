/*
 * Sets the fields of "scrapegate_set_field" in a request.
 * core/inspect/sg_edit.h explains how.
 */

#ifndef SG_SETTERS_H
#define SG_SETTERS_H

#include "gate/request/sg_request.h"


typedef struct sg_body_copy_s sg_body_copy_t;


/*
 * Call it after an inspection with the route's setter_rules, of a body of
 * "size" bytes.  It changes the query at once.  If the body must change too, it
 * sets *copy.
 *
 * Returns NGX_OK, NGX_DECLINED with a violation in "in", or NGX_ERROR.
 */
ngx_int_t sg_setters_apply(sg_request_t *req, sg_inspection_t *in, size_t size,
                           sg_body_copy_t **copy);

/*
 * Writes up to "size" more bytes of the new body, by way of "buf".  Returns
 * NGX_AGAIN, NGX_OK once that has replaced the old body, or NGX_ERROR.
 */
ngx_int_t sg_setters_copy(sg_request_t *req, sg_body_copy_t *copy, u_char *buf,
                          size_t size);

#endif
