#include "api/jobs/sg_input_writer.h"

#include "nginx_hooks/sg_debug.h"


/* The reads that are made before the thread is given back to its pool. */
#define SG_PIECES_AT_ONCE 256

/* The bytes of lines that may gather in memory before more room is asked for. */
#define SG_RESERVATION_STEP ((size_t) 256 * 1024)


void
sg_input_writer_init(sg_input_writer_t *writer)
{
    writer->file = writer->body = -1;
}


void
sg_input_writer_free(sg_input_writer_t *writer)
{
    if (writer->body != -1) {
        (void) close(writer->body);
    }

    if (writer->file != -1) {
        (void) close(writer->file);
    }

    if (writer->failed) {
        sg_input_reader_close(writer->failed);
        ngx_free(writer->failed);
    }

    EVP_MD_CTX_free(writer->digest);
    sg_buffer_free(&writer->copy);
    sg_batch_body_free(&writer->reader);
}


/*
 * The thread may outlive the request, so it gets a descriptor of its own, or a
 * copy of a body that nginx had read into memory before the route began.
 */
bool
sg_input_writer_take_body(sg_input_writer_t *writer, ngx_http_request_t *r)
{
    ngx_chain_t             *cl;
    ngx_http_request_body_t *body = r->request_body;

    if (body && body->temp_file) {
        writer->wanted = body->temp_file->offset;
        writer->body = fcntl(body->temp_file->file.fd, F_DUPFD_CLOEXEC, 0);
        return writer->body != -1;
    }

    for (cl = body ? body->bufs : NULL; cl; cl = cl->next) {
        sg_buffer_add(&writer->copy,
                      sg_str(cl->buf->pos, cl->buf->last - cl->buf->pos));
    }

    sg_debug(r->connection->log, "the inputs are in memory, bytes:%uz",
             writer->copy.len);

    writer->wanted = (off_t) writer->copy.len;

    return !writer->copy.failed;
}


bool
sg_input_writer_take_failed(sg_input_writer_t *writer, json_t *batch)
{
    writer->failed = ngx_calloc(sizeof(sg_input_reader_t), ngx_cycle->log);

    return writer->failed
           && sg_input_reader_open(writer->failed, batch, SG_INPUTS_FAILED);
}


/*
 * The failed inputs are made into the body that a client would send, so that
 * they pass the same checks.  A space stands for a read that has found none.
 */
static sg_str_t
sg_input_writer_read_failed(sg_input_writer_t *writer)
{
    sg_str_t input;

    if (writer->ended) {
        return sg_literal("");
    }

    switch (sg_input_reader_next(writer->failed, &input)) {

    case SG_INPUT_FOUND:
        writer->copy.len = 0;
        sg_buffer_put(&writer->copy,
                      writer->reader.inputs.list_depth ? "," : "[");
        sg_buffer_add(&writer->copy, input);
        writer->err = writer->copy.failed ? ENOMEM : 0;
        return sg_view(writer->copy);

    case SG_INPUT_AGAIN:
        return sg_literal(" ");

    case SG_INPUT_END:
        writer->ended = true;
        return sg_literal("]");

    default:
        writer->err = errno;
        return sg_literal("");
    }
}


/* Returns the next piece of the body, which is empty at its end or an error. */
static sg_str_t
sg_input_writer_read(sg_input_writer_t *writer)
{
    ssize_t n;

    if (writer->failed) {
        return sg_input_writer_read_failed(writer);
    }

    if (writer->body == -1) {
        n = ngx_min((off_t) writer->copy.len - writer->offset, SG_PIECE);
        return n ? sg_str(writer->copy.data + writer->offset, n)
                 : sg_literal("");
    }

    n = pread(writer->body, writer->piece, SG_PIECE, writer->offset);

    if (n == -1) {
        writer->err = errno;
        n = 0;
    }

    return sg_str(writer->piece, n);
}


/* The file's name is synced later, together with that of the checkpoint. */
static bool
sg_input_writer_store(sg_input_writer_t *writer, sg_str_t lines, bool last)
{
    errno = ENOMEM;

    if (writer->digest
        && !EVP_DigestUpdate(writer->digest, lines.data, lines.len)) {
        return false;
    }

    return writer->dry
           || (sg_spool_write(writer->file, lines)
               && (!last || fsync(writer->file) == 0));
}


static bool
sg_input_writer_parse(sg_input_writer_t *writer)
{
    sg_str_t piece = sg_input_writer_read(writer);

    if (writer->err) {
        return false;
    }

    writer->offset += (off_t) piece.len;
    writer->parsed = piece.len == 0;

    if (writer->parsed) {
        return sg_batch_body_end(&writer->reader);
    }

    return sg_batch_body_feed(&writer->reader, piece);
}


/*
 * Stores the lines that are complete, if there is room for them, and parses the
 * next piece.  Returns whether there is more to do now.
 */
static bool
sg_input_writer_piece(sg_input_writer_t *writer)
{
    sg_inputs_t *inputs = &writer->reader.inputs;
    sg_str_t     lines = sg_inputs_complete(inputs);
    off_t        size = writer->written + (off_t) lines.len;

    if (writer->dry || size <= writer->reserved) {
        if (!sg_input_writer_store(writer, lines, writer->parsed)) {
            writer->err = errno;
            return false;
        }

        writer->written = size;
        sg_inputs_drop(inputs);

    } else if (writer->parsed || lines.len >= SG_RESERVATION_STEP) {
        writer->wanted = size;
        return false;
    }

    return !writer->parsed && sg_input_writer_parse(writer);
}


bool
sg_input_writer_work(sg_input_writer_t *writer)
{
    int i;

    if (writer->file == -1 && !writer->dry) {
        if (sg_spool_create(&writer->spool)) {
            writer->file = sg_spool_open(&writer->spool, SG_SPOOL_INPUTS,
                                         O_WRONLY | O_CREAT | O_EXCL);
        }

        if (writer->file == -1) {
            writer->err = errno;
            return false;
        }
    }

    for (i = 0; i < SG_PIECES_AT_ONCE; i++) {
        if (!sg_input_writer_piece(writer)) {
            return false;
        }
    }

    return true;
}
