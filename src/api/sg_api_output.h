/*
 * Sends an answer that is made while it is sent, one buffer at a time.  A slow
 * client slows the making, so no memory piles up.  After the header, a failure
 * can only break the answer off.
 */

#ifndef SG_API_OUTPUT_H
#define SG_API_OUTPUT_H

#include "api/sg_api.h"


/*
 * Sends the header, with the status 200.  A length of -1 means that it is not
 * known.  Unless this returns NGX_OK, the step must return its result.
 */
ngx_int_t sg_api_output_begin(sg_api_t *api, const char *type, off_t length);

/*
 * A step returns this.  The next step runs once nginx has sent all of the
 * buffer, which may then be filled again.  One with "last_buf" ends the request.
 */
ngx_int_t sg_api_output(sg_api_t *api, ngx_buf_t *buf);

#endif
