/*
 * Checks the inputs of a new batch, and copies them to the spool.  They come
 * from a request's body, or are those that have failed in another batch.  Once
 * it has its source, a writer shares nothing with the request, so a thread may
 * use it.
 *
 * It writes no more than has been reserved in the workspace's storage.  At first
 * that is the size of the body, but the lines of a CSV file are longer than its
 * rows, and the size of failed inputs is not known.  So the writer may pause,
 * with "wanted" above "reserved", until its caller has reserved more.
 */

#ifndef SG_INPUT_WRITER_H
#define SG_INPUT_WRITER_H

#include <openssl/evp.h>

#include "conf/sg_conf.h"
#include "jobs/sg_batch_body.h"
#include "jobs/sg_input_reader.h"


#define SG_PIECE 65536 /* the bytes of a body that are read at once */

typedef struct {
    sg_spool_t      spool;
    sg_batch_body_t reader; /* has any mistake in the inputs */
    int             err;
    bool            dry;    /* if set, nothing is written */
    EVP_MD_CTX     *digest; /* if set, it is fed the inputs' lines */

    off_t written; /* bytes of inputs */
    off_t wanted;
    off_t reserved;

    int                body;   /* nginx's temporary file, or -1 */
    sg_buffer_t        copy;   /* of a body that is in no file */
    sg_input_reader_t *failed; /* in place of a body */
    bool               ended;  /* the last of those has been read */
    bool               parsed; /* the source is at its end */
    int                file;
    off_t              offset;
    uint8_t            piece[SG_PIECE];
} sg_input_writer_t;


/* *writer must be zeroed.  Then set "spool", and initialize "reader". */
void sg_input_writer_init(sg_input_writer_t *writer);
void sg_input_writer_free(sg_input_writer_t *writer);

/* Either gives the writer its source. */
bool sg_input_writer_take_body(sg_input_writer_t  *writer,
                               ngx_http_request_t *r);
bool sg_input_writer_take_failed(sg_input_writer_t *writer, json_t *batch);

/*
 * Blocks for a bounded time.  Returns false at the end of the inputs, for a
 * pause, and on an error, which it leaves in "err" or in the reader.
 */
bool sg_input_writer_work(sg_input_writer_t *writer);

#define sg_input_writer_is_paused(writer)                                      \
    (!(writer)->dry && (writer)->wanted > (writer)->reserved)

#endif
