/*
 * A scanner of multipart/form-data (RFC 7578).  Backends repair a malformed
 * body in different ways, so it accepts only what all of them read alike.
 */

#ifndef SG_MULTIPART_H
#define SG_MULTIPART_H

#include "core/inspect/sg_form_scan.h"


#define SG_BOUNDARY_MAX 70


typedef struct {
    sg_pair_pt  pair;
    void       *data;
    const char *error; /* NULL if "pair" stopped the scan */

    uint8_t    state;
    bool       named;
    bool       file;
    uint8_t    last;        /* the byte before */
    uint8_t    before_line; /* the byte before the last line feed */
    size_t     matched;     /* bytes of the delimiter seen so far */
    size_t     delimiter_len;
    uint8_t    delimiter[sizeof("\n--") + SG_BOUNDARY_MAX];
    sg_token_t name;
    sg_token_t token; /* a line of a part's header, then its content */
} sg_multipart_t;


bool sg_multipart_init(sg_multipart_t *scan, sg_str_t content_type,
                       sg_pair_pt pair, void *data);
bool sg_multipart_scan(sg_multipart_t *scan, sg_str_t piece);
bool sg_multipart_end(sg_multipart_t *scan);

/*
 * For reading a file: whether the next byte is in the content of a field of
 * that name, or in the delimiter after it; and the bytes of that delimiter.
 */
bool sg_multipart_is_in(const sg_multipart_t *scan, sg_str_t name);
#define sg_multipart_delimiter_size(scan) ((scan)->delimiter_len + 1)

#endif
