#include "jobs/sg_snapshot.h"

#include <errno.h>
#include <stdlib.h>

#include "jobs/sg_task.h"


/* With these, zlib takes about SG_GZIP_MEMORY bytes.  The 16 asks for gzip. */
#define SG_GZIP_LEVEL        4
#define SG_GZIP_WINDOW       (14 + 16)
#define SG_GZIP_MEMORY_LEVEL 6
#define SG_GZIP_MEMORY       104448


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

    if (s->format == SG_FORMAT_CSV) {
        s->csv = calloc(1, sizeof(sg_csv_t));
        if (s->csv == NULL) {
            return false;
        }

        s->csv->results = &s->results;
    }

    return sg_results_init(&s->results, batch)
           && (!s->compress
               || deflateInit2(&s->gzip, SG_GZIP_LEVEL, Z_DEFLATED,
                               SG_GZIP_WINDOW, SG_GZIP_MEMORY_LEVEL,
                               Z_DEFAULT_STRATEGY)
                      == Z_OK);
}


/* The text of CSV grows if its cells have quotes, which are doubled. */
size_t
sg_snapshot_memory(json_t *options)
{
    size_t size = sizeof(sg_snapshot_t) + (size_t) 2 * SG_MAX_VIEW;

    if (sg_str_among(sg_cstr(sg_task_text(options, "format")), "csv")) {
        size += sizeof(sg_csv_t) + (size_t) 2 * SG_MAX_VIEW;
    }

    return size + (sg_task_flag(options, "compress") ? SG_GZIP_MEMORY : 0);
}


void
sg_snapshot_close(sg_snapshot_t *s)
{
    (void) deflateEnd(&s->gzip);
    sg_results_close(&s->results);
    sg_buffer_free(&s->text);

    if (s->csv) {
        sg_csv_clear(s->csv);
        free(s->csv);
    }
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
    s->record = (sg_range_t){ 0 };
    s->ended = false;
    (void) deflateReset(&s->gzip);

    if (s->csv) {
        s->csv->in_row = false;
    }
}


void
sg_snapshot_move(sg_snapshot_t *s, uint64_t position)
{
    s->state = SG_SNAPSHOT_SKIPPING;
    s->start = position;
    s->size = 0;
    s->results.err = 0;

    if (s->csv) {
        sg_csv_clear(s->csv);
    }

    sg_snapshot_rewind(s);
}


/*
 * Locates a line, and returns whether it is a record of this part.  Sets
 * "ended" at the end of the part, and on an error.
 */
static bool
sg_snapshot_take(sg_snapshot_t *s, sg_range_t *record)
{
    int letter = 0;

    if (s->rendered < s->max_records) {
        letter = sg_results_locate(&s->results, record);
    }

    s->ended = letter <= 0;

    return letter == SG_LINE_RECORD || (letter == SG_LINE_ERROR && s->errors);
}


static void
sg_snapshot_check(sg_snapshot_t *s)
{
    if (s->results.err || s->text.failed) {
        s->state = SG_SNAPSHOT_UNREADABLE;
        s->err = s->results.err ? s->results.err : ENOMEM;
    }
}


/* Renders what comes before the next record, or after the last. */
static void
sg_snapshot_render_between(sg_snapshot_t *s)
{
    sg_range_t record;

    if (!sg_snapshot_take(s, &record)) {
        if (s->ended && s->format == SG_FORMAT_JSON) {
            sg_buffer_put(&s->text, s->rendered ? "\n]\n" : "[]\n");
        }

        return;
    }

    if (s->format == SG_FORMAT_JSON) {
        sg_buffer_put(&s->text, s->rendered ? ",\n" : "[\n");

    } else if (s->format == SG_FORMAT_CSV && s->rendered == 0) {
        sg_csv_begin_heading(s->csv);
    }

    s->record = record;
    s->rendered++;
}


static void
sg_snapshot_render_record(sg_snapshot_t *s)
{
    sg_str_t piece;

    if (s->format == SG_FORMAT_CSV) {
        sg_csv_begin_row(s->csv, s->record);
        s->record.start = s->record.end;
        return;
    }

    piece = sg_results_view(&s->results, s->record);
    sg_buffer_add(&s->text, piece);
    s->record.start += piece.len;

    if (s->format == SG_FORMAT_NDJSON && sg_range_size(s->record) == 0) {
        sg_buffer_put(&s->text, "\n");
    }
}


/* Renders the next piece of the file into "text".  It may be empty. */
static void
sg_snapshot_render(sg_snapshot_t *s)
{
    s->text.len = s->taken = 0;

    if (s->csv && s->csv->in_row) {
        sg_csv_write(s->csv, &s->text);

    } else if (sg_range_size(s->record)) {
        sg_snapshot_render_record(s);

    } else {
        sg_snapshot_render_between(s);
    }

    sg_snapshot_check(s);
}


static void
sg_snapshot_step(sg_snapshot_t *s)
{
    sg_range_t record;

    if (s->state == SG_SNAPSHOT_SKIPPING) {
        s->skip -= s->skip && sg_snapshot_take(s, &record);
        s->start = s->results.position;
        s->ended |= s->skip == 0;

    } else if (s->state == SG_SNAPSHOT_SURVEYING) {
        s->ended = s->format != SG_FORMAT_CSV;

        if (!s->ended && sg_snapshot_take(s, &record)) {
            s->rendered++;

            if (!sg_csv_learn(s->csv, record)) {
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
    uint64_t until = s->results.work + SG_SNAPSHOT_SLICE;

    while (s->state < SG_SNAPSHOT_READY && s->results.work < until) {
        sg_snapshot_step(s);
        sg_snapshot_check(s);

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
