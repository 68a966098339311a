#include "jobs/sg_snapshot.h"

#include <errno.h>

#include "jobs/sg_csv.h"
#include "jobs/sg_task.h"


#define SG_PREPARE_BYTES ((uint64_t) 16 * 1024 * 1024)
#define SG_GZIP_WINDOW   (15 + 16)

bool
sg_snapshot_open(sg_snapshot_t *s, json_t *batch, json_t *options,
                 uint64_t max_size)
{
    sg_str_t format = sg_cstr(sg_task_text(options, "format"));

    if (sg_str_among(format, "csv")) {
        s->format = SG_FORMAT_CSV;

    } else if (sg_str_among(format, "ndjson jsonl")) {
        s->format = SG_FORMAT_NDJSON;

    } else {
        s->format = SG_FORMAT_JSON;
    }

    s->compress = sg_task_flag(options, "compress");
    s->errors = sg_task_flag(options, "include_errors");
    s->max_records = sg_task_number(options, "batch_size");
    s->max_records = s->max_records ? s->max_records : UINT64_MAX;
    s->max_size = max_size;
    s->columns = json_object();

    return sg_results_init(&s->results, batch) && s->columns
           && (!s->compress
               || deflateInit2(&s->gzip, 4, Z_DEFLATED, SG_GZIP_WINDOW, 8,
                               Z_DEFAULT_STRATEGY)
                      == Z_OK);
}


void
sg_snapshot_close(sg_snapshot_t *s)
{
    (void) deflateEnd(&s->gzip);
    sg_results_close(&s->results);
    sg_buffer_free(&s->text);
    json_decref(s->columns);
}


const char *
sg_snapshot_type(const sg_snapshot_t *s)
{
    static const char *const types[] = { "application/json",
                                         "application/x-ndjson",
                                         "text/csv; charset=utf-8" };

    return types[s->format];
}


void
sg_snapshot_rewind(sg_snapshot_t *s)
{
    s->results.position = s->start;
    s->rendered = s->text.len = s->taken = 0;
    s->ended = false;
    (void) deflateReset(&s->gzip);
}


void
sg_snapshot_move(sg_snapshot_t *s, uint64_t position)
{
    s->state = SG_SNAPSHOT_SKIPPING;
    s->start = position;
    s->size = 0;
    (void) json_object_clear(s->columns);
    sg_snapshot_rewind(s);
}


/*
 * Reads a line, and returns whether it is a record of this part.  Sets "ended"
 * at the end of the part, and on an error.
 */
static bool
sg_snapshot_take(sg_snapshot_t *s, sg_str_t *record)
{
    int kind = s->rendered < s->max_records
                   ? sg_results_next(&s->results, record)
                   : 0;

    if (kind < 0) {
        s->state = SG_SNAPSHOT_UNREADABLE;
        s->err = errno;
    }

    s->ended = kind <= 0;

    return kind == SG_LINE_RECORD || (kind == SG_LINE_ERROR && s->errors);
}


/*
 * Renders the next line of the results into "text", which stays empty for a
 * line that is left out.
 */
static void
sg_snapshot_render(sg_snapshot_t *s)
{
    sg_str_t     record;
    sg_buffer_t *text = &s->text;

    text->len = s->taken = 0;

    if (!sg_snapshot_take(s, &record)) {
        if (s->ended && s->format == SG_FORMAT_JSON) {
            sg_buffer_put(text, s->rendered ? "\n]\n" : "[]\n");
        }

    } else if (s->format == SG_FORMAT_CSV) {
        if (s->rendered++ == 0) {
            sg_csv_heading(s->columns, text);
        }

        sg_csv_row(s->columns, record, text);

    } else if (s->format == SG_FORMAT_NDJSON) {
        sg_buffer_add(text, record);
        sg_buffer_put(text, "\n");
        s->rendered++;

    } else {
        sg_buffer_put(text, s->rendered ? ",\n" : "[\n");
        sg_buffer_add(text, record);
        s->rendered++;
    }

    if (text->failed) {
        s->state = SG_SNAPSHOT_UNREADABLE;
        s->err = ENOMEM;
    }
}


static void
sg_snapshot_step(sg_snapshot_t *s)
{
    sg_str_t record;

    if (s->state == SG_SNAPSHOT_SKIPPING) {
        s->skip -= s->skip && sg_snapshot_take(s, &record);
        s->start = s->results.position;
        s->ended |= s->skip == 0;

    } else if (s->state == SG_SNAPSHOT_SURVEYING) {
        s->ended = s->format != SG_FORMAT_CSV;

        if (!s->ended && sg_snapshot_take(s, &record)) {
            s->rendered++;

            if (!sg_csv_learn(s->columns, record)) {
                s->state = SG_SNAPSHOT_TOO_WIDE;
            }
        }

    } else {
        sg_snapshot_render(s);
        s->size += s->text.len;
        s->records = s->rendered;
        s->end = s->results.position;

        if (s->size > s->max_size) {
            s->state = SG_SNAPSHOT_TOO_LARGE;
        }
    }
}


bool
sg_snapshot_prepare(sg_snapshot_t *s)
{
    uint64_t until = s->results.position + SG_PREPARE_BYTES;

    while (s->state < SG_SNAPSHOT_READY && s->results.position < until) {
        sg_snapshot_step(s);

        if (s->ended && s->state < SG_SNAPSHOT_READY) {
            s->state++;
            sg_snapshot_rewind(s);
        }
    }

    return s->state < SG_SNAPSHOT_READY;
}


/*
 * Copies or compresses pending text into the reader's buffer, which the
 * z_stream describes in both cases.  Returns false once the whole file is out.
 */
static bool
sg_snapshot_output(sg_snapshot_t *s)
{
    size_t    len = s->text.len - s->taken;
    z_stream *z = &s->gzip;

    if (s->compress) {
        z->next_in = len ? s->text.data + s->taken : NULL;
        z->avail_in = len;

        if (deflate(z, s->ended ? Z_FINISH : Z_NO_FLUSH) == Z_STREAM_END) {
            s->taken = s->text.len;
            return false;
        }

        s->taken += len - z->avail_in;

        return true;
    }

    len = len < z->avail_out ? len : z->avail_out;

    if (len) {
        z->next_out = sg_put(z->next_out, sg_str(s->text.data + s->taken, len));
        z->avail_out -= len;
        s->taken += len;
    }

    return len || !s->ended;
}


ssize_t
sg_snapshot_read(sg_snapshot_t *s, uint8_t *buf, size_t size)
{
    s->gzip.next_out = buf;
    s->gzip.avail_out = size;

    do {
        if (s->taken == s->text.len && !s->ended) {
            sg_snapshot_render(s);
        }
    } while (s->state == SG_SNAPSHOT_READY && sg_snapshot_output(s)
             && s->gzip.avail_out);

    return s->state == SG_SNAPSHOT_READY ? (ssize_t) (size - s->gzip.avail_out)
                                         : -1;
}
