/*
 * The body of one upload: a file of a snapshot, or a notice.  Its size and its
 * digests go into the request's header, so it is read through once before it is
 * sent.  A body that fits into one piece is kept from that pass.  Any other is
 * rendered again, and its snapshot is closed as soon as all of it is out.
 *
 * All functions here but sg_upload_body_memory() block.
 */

#ifndef SG_UPLOAD_BODY_H
#define SG_UPLOAD_BODY_H

#include <openssl/evp.h>

#include "jobs/sg_snapshot.h"


#define SG_UPLOAD_PIECE 16384
#define SG_MAX_DIGESTS  8

/* Starts as all zeroes. */
typedef struct {
    /* The caller sets these. */
    json_t     *batch;   /* NULL if "bytes" has the body already */
    json_t     *spec;    /* of the delivery */
    uint64_t    start;   /* a position in the results */
    uint64_t    records; /* from there on */
    EVP_MD_CTX *digests[SG_MAX_DIGESTS]; /* ends at the first NULL */

    /* These are the result of measuring. */
    sg_snapshot_e state; /* SG_SNAPSHOT_READY, or why it cannot be sent */
    int           err;
    const char   *type;
    uint64_t      size;
    uint64_t      end;
    sg_buffer_t   bytes; /* all of it, unless there is a snapshot */

    sg_snapshot_t *snapshot;
    uint64_t       taken; /* bytes that sg_upload_body_read() has given */
} sg_upload_body_t;


/* The bytes of memory that it takes for as long as it has a snapshot. */
size_t sg_upload_body_memory(const sg_upload_body_t *body);

/*
 * Measures one more slice, and feeds it to the digests.  Call it until
 * "state" is SG_SNAPSHOT_READY or above.
 */
void sg_upload_body_measure(sg_upload_body_t *body);

/* Gives the next bytes of a body that has a snapshot, or -1 with errno. */
ssize_t sg_upload_body_read(sg_upload_body_t *body, uint8_t *buf, size_t size);

void sg_upload_body_close_snapshot(sg_upload_body_t *body);

/* Blocks only if there is a snapshot. */
void sg_upload_body_free(sg_upload_body_t *body);

#endif
