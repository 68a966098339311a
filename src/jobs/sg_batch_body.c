#include "jobs/sg_batch_body.h"

#include "core/inspect/sg_media.h"


#define SG_FILE_FIELD sg_literal("data")
#define SG_FORM_SHAPE                                                                                 \
    "The form must have one CSV file in the field \"data\", and beside it only " SG_BODY_OPTION_NAMES \
    "."


static bool
sg_batch_body_row(void *data, json_t *row)
{
    sg_batch_body_t *body = data;

    return sg_inputs_add(&body->inputs, row);
}


/* If a reader has failed for a reason of its own, makes that the mistake. */
static bool
sg_batch_body_check(sg_batch_body_t *body, bool good)
{
    if (good || body->inputs.code) {
        return good;
    }

    if (body->form.error) {
        (void) sg_inputs_fail(&body->inputs, "The body cannot be read: %s.",
                              body->form.error);
        body->inputs.code = SG_INVALID_BODY;
        return false;
    }

    return sg_inputs_fail(&body->inputs, "%s", body->csv.error);
}


/*
 * Reads the file's bytes as CSV, except for the last few.  Those may turn out
 * to be the delimiter that ends the file.
 */
static bool
sg_batch_body_read_file(sg_batch_body_t *body)
{
    size_t       kept = sg_multipart_delimiter_size(&body->form);
    sg_buffer_t *file = &body->file;

    if (file->failed) {
        return sg_inputs_fail_memory(&body->inputs);
    }

    if (file->len <= kept) {
        return true;
    }

    if (!sg_csv_reader_feed(&body->csv, sg_str(file->data, file->len - kept))) {
        return false;
    }

    memmove(file->data, file->data + file->len - kept, kept);
    file->len = kept;

    return true;
}


/* Called at the end of each field of the form. */
static bool
sg_batch_body_field(void *data, sg_str_t name, const sg_value_t *value)
{
    sg_batch_body_t *body = data;

    if (sg_str_eq(name, SG_FILE_FIELD) && !body->file_ended) {
        body->file_ended = true;
        return sg_batch_body_read_file(body) && sg_csv_reader_end(&body->csv);
    }

    if (value == NULL || !sg_str_among(name, SG_BODY_OPTIONS)) {
        return sg_inputs_fail(&body->inputs, SG_FORM_SHAPE);
    }

    return sg_inputs_add_option(&body->inputs, name, value);
}


static bool
sg_batch_body_feed_form(sg_batch_body_t *body, sg_str_t piece)
{
    size_t   i;
    sg_str_t byte;

    for (i = 0; i < piece.len; i++) {
        byte = sg_str(piece.data + i, 1);

        if (!body->file_ended && sg_multipart_is_in(&body->form, SG_FILE_FIELD))
        {
            sg_buffer_add(&body->file, byte);
        }

        if (!sg_multipart_scan(&body->form, byte)) {
            return false;
        }
    }

    return sg_batch_body_read_file(body);
}


void
sg_batch_body_init(sg_batch_body_t *body, sg_str_t content_type, int64_t min,
                   int64_t max)
{
    sg_inputs_init(&body->inputs, min, max);
    sg_csv_reader_init(&body->csv, sg_batch_body_row, body);

    if (sg_media_is(content_type, "text/csv")) {
        body->type = SG_BATCH_CSV;

    } else if (sg_media_is(content_type, "multipart/form-data")) {
        body->type = SG_BATCH_FORM;
        (void) sg_batch_body_check(
            body, sg_multipart_init(&body->form, content_type,
                                    sg_batch_body_field, body));
    }
}


bool
sg_batch_body_feed(sg_batch_body_t *body, sg_str_t piece)
{
    if (body->inputs.code) {
        return false;
    }

    switch (body->type) {

    case SG_BATCH_CSV:
        return sg_batch_body_check(body, sg_csv_reader_feed(&body->csv, piece));

    case SG_BATCH_FORM:
        return sg_batch_body_check(body, sg_batch_body_feed_form(body, piece));

    default:
        return sg_inputs_feed(&body->inputs, piece);
    }
}


bool
sg_batch_body_end(sg_batch_body_t *body)
{
    bool good;

    if (body->inputs.code) {
        return false;
    }

    switch (body->type) {

    case SG_BATCH_CSV:
        good = sg_csv_reader_end(&body->csv);
        break;

    case SG_BATCH_FORM:
        good = sg_multipart_end(&body->form)
               && (body->file_ended
                   || sg_inputs_fail(&body->inputs, SG_FORM_SHAPE));
        break;

    default:
        good = sg_inputs_end(&body->inputs);
    }

    return sg_batch_body_check(body, good)
           && sg_inputs_check_count(&body->inputs);
}


void
sg_batch_body_free(sg_batch_body_t *body)
{
    sg_inputs_free(&body->inputs);
    sg_csv_reader_free(&body->csv);
    sg_buffer_free(&body->file);
}
