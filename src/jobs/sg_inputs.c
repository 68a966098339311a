#include "jobs/sg_inputs.h"

#include <stdarg.h>
#include <stdio.h>


#define SG_SHAPE "The body must be a list of inputs, or {\"input\":[...]}."

/*
 * Records a mistake.  If the message starts with a space or a colon, "input[N]"
 * is put in front of it.
 */
__attribute__((format(printf, 2, 3))) static bool
sg_inputs_fail(sg_inputs_t *inputs, const char *format, ...)
{
    va_list     args;
    sg_error_t *error = &inputs->error;

    inputs->code = SG_VALIDATION_FAILED;
    error->path_len = 0;

    if (*format == ' ' || *format == ':') {
        error->path_len = snprintf(error->text, sizeof(error->text),
                                   "input[%lld]", (long long) inputs->count);
    }

    va_start(args, format);
    (void) vsnprintf(error->text + error->path_len,
                     sizeof(error->text) - error->path_len, format, args);
    va_end(args);

    return false;
}


/*
 * Consumes the piece up to that offset of the body.  If the scanner is in an
 * input, those bytes are added to the lines.
 */
static bool
sg_inputs_consume(sg_inputs_t *inputs, size_t offset)
{
    size_t    len = offset - inputs->unread_at;
    sg_str_t *rest = &inputs->unread;

    if (inputs->inside) {
        sg_json_compact_piece(&inputs->text_state, sg_str(rest->data, len),
                              &inputs->lines);
    }

    *rest = sg_str(rest->data + len, rest->len - len);
    inputs->unread_at = offset;

    return inputs->lines.len - inputs->whole <= SG_MAX_INPUT_SIZE
           || sg_inputs_fail(inputs, " has more than 1 MiB.");
}


static bool
sg_inputs_name(void *data, sg_str_t name)
{
    sg_inputs_t *inputs = data;

    return inputs->inside
           || (!inputs->listed && sg_str_eq(name, sg_literal("input")))
           || sg_inputs_fail(inputs, SG_SHAPE);
}


static bool
sg_inputs_value(void *data, const sg_value_t *value)
{
    sg_inputs_t *inputs = data;

    inputs->scan.nvalues = 0;

    if (inputs->inside) {
        return true;
    }

    if (inputs->list_depth == 0) {
        inputs->list_depth = value->type == SG_LIST ? inputs->scan.depth : 0;

        return inputs->list_depth
               || (value->type == SG_OBJECT && inputs->scan.depth == 1)
               || sg_inputs_fail(inputs, SG_SHAPE);
    }

    if (inputs->count == inputs->max) {
        return sg_inputs_fail(inputs,
                              " is one too many: a batch may have %lld inputs.",
                              (long long) inputs->max);
    }

    if (value->type != SG_OBJECT) {
        return sg_inputs_fail(
            inputs,
            " must be an object, such as {\"url\":\"https://example.com/\"}.");
    }

    (void) sg_inputs_consume(inputs, inputs->scan.offset);
    inputs->inside = true;

    return true;
}


static bool
sg_inputs_close(void *data)
{
    sg_inputs_t *inputs = data;
    sg_buffer_t *lines = &inputs->lines;
    sg_str_t     url;

    if (!inputs->inside) {
        inputs->listed |= inputs->list_depth != 0;
        return inputs->listed || sg_inputs_fail(inputs, SG_SHAPE);
    }

    if (inputs->scan.depth > inputs->list_depth) {
        return true;
    }

    if (!sg_inputs_consume(inputs, inputs->scan.offset + 1) || lines->failed) {
        return false;
    }

    url = sg_json_at(
        sg_str(lines->data + inputs->whole, lines->len - inputs->whole),
        sg_literal("url"));

    if (url.len < 3 || url.data[0] != '"') {
        return sg_inputs_fail(inputs, " must have a \"url\" that is a string.");
    }

    sg_buffer_put(lines, "\n");
    inputs->whole = lines->len;
    inputs->inside = false;
    inputs->count++;

    return true;
}


void
sg_inputs_init(sg_inputs_t *inputs, int64_t min, int64_t max)
{
    static const sg_json_sink_t sink = { sg_inputs_name, sg_inputs_value,
                                         sg_inputs_close };

    inputs->min = min;
    inputs->max = max;
    sg_json_scan_init(&inputs->scan, &sink, inputs);
}


static bool
sg_inputs_check_scan(sg_inputs_t *inputs, bool scanned)
{
    if (inputs->scan.error) {
        (void) sg_inputs_fail(inputs,
                              inputs->list_depth && !inputs->listed
                                  ? ": %s, at byte %zu."
                                  : "The body cannot be read: %s, at byte %zu.",
                              inputs->scan.error, inputs->scan.offset + 1);
        inputs->code = SG_INVALID_BODY;

    } else if (inputs->lines.failed) {
        scanned = sg_inputs_fail(inputs, "There is no memory for the inputs.");
        inputs->code = SG_GATE_UNAVAILABLE;
    }

    return scanned;
}


bool
sg_inputs_feed(sg_inputs_t *inputs, sg_str_t piece)
{
    inputs->unread = piece;

    return sg_inputs_check_scan(
        inputs, sg_json_scan(&inputs->scan, piece)
                    && sg_inputs_consume(inputs, inputs->scan.offset));
}


bool
sg_inputs_end(sg_inputs_t *inputs)
{
    return sg_inputs_check_scan(inputs, sg_json_scan_end(&inputs->scan))
           && (inputs->count >= inputs->min
               || sg_inputs_fail(inputs, "Should be at least %lld inputs",
                                 (long long) inputs->min));
}


void
sg_inputs_drop(sg_inputs_t *inputs)
{
    sg_buffer_t *lines = &inputs->lines;

    if (inputs->whole) {
        lines->len -= inputs->whole;
        memmove(lines->data, lines->data + inputs->whole, lines->len);
        inputs->whole = 0;
    }
}
