#include "runner/delivery/sg_upload_body.h"

#include <errno.h>
#include <stdlib.h>

#include "jobs/sg_task.h"
#include "runner/loop/sg_loop.h"


size_t
sg_upload_body_memory(const sg_upload_body_t *body)
{
    return body->batch ? SG_UPLOAD_PIECE + sg_snapshot_memory(body->spec) : 0;
}


void
sg_upload_body_close_snapshot(sg_upload_body_t *body)
{
    if (body->snapshot) {
        sg_snapshot_close(body->snapshot);
        free(body->snapshot);
        body->snapshot = NULL;
    }
}


static void
sg_upload_body_digest(sg_upload_body_t *body, sg_str_t piece)
{
    size_t i;

    for (i = 0; i < SG_MAX_DIGESTS && body->digests[i]; i++) {
        (void) EVP_DigestUpdate(body->digests[i], piece.data, piece.len);
    }

    body->size += piece.len;
}


static void
sg_upload_body_open(sg_upload_body_t *body)
{
    sg_snapshot_t *s = sg_new(sg_snapshot_t);
    uint64_t       max = sg_task_number(body->spec, "max");

    sg_require_memory(sg_snapshot_open(s, body->batch, body->spec, max));
    s->max_records = body->records;
    sg_snapshot_move(s, body->start);

    body->snapshot = s;
    body->type = s->compress ? "application/gzip" : sg_snapshot_type(s);
}


/* Returns true if there is more to read. */
static bool
sg_upload_body_digest_snapshot(sg_upload_body_t *body)
{
    uint8_t        piece[SG_UPLOAD_PIECE];
    ssize_t        len;
    sg_snapshot_t *s = body->snapshot;
    uint64_t       until = s->results.work + SG_SNAPSHOT_SLICE;

    do {
        len = sg_snapshot_read(s, piece, sizeof(piece));

        if (len == -1) {
            return false;
        }

        sg_upload_body_digest(body, sg_str(piece, len));

    } while (len == sizeof(piece) && s->results.work < until);

    if (body->size < sizeof(piece)) {
        sg_buffer_add(&body->bytes, sg_str(piece, len));
        sg_require_memory(!body->bytes.failed);
    }

    return len == sizeof(piece);
}


void
sg_upload_body_measure(sg_upload_body_t *body)
{
    sg_snapshot_t *s;

    if (body->batch == NULL) {
        sg_upload_body_digest(body, sg_view(body->bytes));
        body->type = "application/json";
        body->state = SG_SNAPSHOT_READY;
        return;
    }

    if (body->snapshot == NULL) {
        sg_upload_body_open(body);
    }

    s = body->snapshot;

    if (sg_snapshot_prepare(s)
        || (s->state == SG_SNAPSHOT_READY
            && sg_upload_body_digest_snapshot(body)))
    {
        return;
    }

    body->state = s->state;
    body->err = s->err;
    body->end = s->end;

    /* The batch's state counts records that its files do not have. */

    if (s->state == SG_SNAPSHOT_READY && s->records != body->records) {
        body->state = SG_SNAPSHOT_UNREADABLE;
        body->err = EIO;
    }

    if (body->state == SG_SNAPSHOT_READY && body->size >= SG_UPLOAD_PIECE) {
        sg_snapshot_rewind(s);

    } else {
        sg_upload_body_close_snapshot(body);
    }
}


ssize_t
sg_upload_body_read(sg_upload_body_t *body, uint8_t *buf, size_t size)
{
    ssize_t len;

    if (body->snapshot == NULL) {
        return 0;
    }

    len = sg_snapshot_read(body->snapshot, buf, size);

    if (len == -1) {
        errno = body->snapshot->err;
        return -1;
    }

    body->taken += len;

    if (body->taken >= body->size) {
        sg_upload_body_close_snapshot(body);
    }

    return len;
}


void
sg_upload_body_free(sg_upload_body_t *body)
{
    size_t i;

    sg_upload_body_close_snapshot(body);
    sg_buffer_free(&body->bytes);

    for (i = 0; i < SG_MAX_DIGESTS; i++) {
        EVP_MD_CTX_free(body->digests[i]);
        body->digests[i] = NULL;
    }
}
