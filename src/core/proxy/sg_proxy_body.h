/*
 * Finds the end of a request's body as its bytes go by.  They are passed on
 * unchanged, but what follows them must not be: that is the client's next
 * request, which has its ticket and may be for another host.
 */

#ifndef SG_PROXY_BODY_H
#define SG_PROXY_BODY_H

#include "core/base/sg_str.h"


#define SG_MALFORMED_CHUNK "A chunk of the body is malformed."


/* What comes next. */
typedef enum {
    SG_BODY_DATA, /* "left" more bytes, of the body or of a chunk */
    SG_BODY_DATA_CR,
    SG_BODY_DATA_LF,
    SG_BODY_SIZE_START,
    SG_BODY_SIZE,
    SG_BODY_EXTENSION,
    SG_BODY_SIZE_LF,
    SG_BODY_TRAILER_START,
    SG_BODY_TRAILER,
    SG_BODY_TRAILER_LF,
    SG_BODY_LAST_LF,
    SG_BODY_ENDED,
    SG_BODY_MALFORMED
} sg_proxy_body_e;

typedef struct {
    sg_proxy_body_e state;
    bool            chunked;
    uint64_t        left;
} sg_proxy_body_t;


sg_proxy_body_t sg_proxy_body_of_length(uint64_t length);
sg_proxy_body_t sg_proxy_body_in_chunks(void);

/*
 * Returns how many of the bytes belong to the body.  That is fewer than all
 * only if the state is then SG_BODY_ENDED or SG_BODY_MALFORMED.
 */
size_t sg_proxy_body_take(sg_proxy_body_t *body, sg_str_t bytes);

#endif
