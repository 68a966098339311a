#include "jobs/sg_inputs.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>


#define SG_SHAPE "The body must be a list of inputs, or {\"input\":[...]}."


bool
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


bool
sg_inputs_fail_memory(sg_inputs_t *inputs)
{
    (void) sg_inputs_fail(inputs, "There is no memory for the inputs.");
    inputs->code = SG_GATE_UNAVAILABLE;

    return false;
}


static bool
sg_inputs_check_room(sg_inputs_t *inputs)
{
    return inputs->count < inputs->max
           || sg_inputs_fail(inputs,
                             " is one too many: a batch may have %lld inputs.",
                             (long long) inputs->max);
}


static bool
sg_inputs_check_size(sg_inputs_t *inputs)
{
    if (inputs->lines.len - inputs->whole <= SG_MAX_INPUT_SIZE) {
        return true;
    }

    if (inputs->in_deliver) {
        return sg_inputs_fail(inputs, "deliver has more than 1 MiB.");
    }

    return sg_inputs_fail(inputs, " has more than 1 MiB.");
}


static void
sg_inputs_end_line(sg_inputs_t *inputs)
{
    sg_buffer_put(&inputs->lines, "\n");
    inputs->whole = inputs->lines.len;
    inputs->count++;
}


bool
sg_inputs_add(sg_inputs_t *inputs, json_t *input)
{
    char *text = json_dumps(input, JSON_COMPACT);

    if (text == NULL) {
        return sg_inputs_fail_memory(inputs);
    }

    sg_buffer_put(&inputs->lines, text);
    free(text);

    if (!sg_inputs_check_room(inputs) || !sg_inputs_check_size(inputs)) {
        return false;
    }

    sg_inputs_end_line(inputs);

    return !inputs->lines.failed || sg_inputs_fail_memory(inputs);
}


bool
sg_inputs_add_option(sg_inputs_t *inputs, sg_str_t name,
                     const sg_value_t *value)
{
    json_t     *joined = NULL;
    const char *key = (const char *) name.data;
    sg_str_t    before = sg_json_text(
           json_object_getn(inputs->options, key, name.len));

    if (!value->clipped && before.len + value->text.len < SG_TOKEN_SIZE) {
        joined = json_pack("s%+%+%", (const char *) before.data, before.len,
                           "|", (size_t) (before.len != 0),
                           (const char *) value->text.data, value->text.len);
    }

    return json_object_setn_new(inputs->options, key, name.len, joined) == 0
           || sg_inputs_fail(inputs,
                             "%.*s must be UTF-8, of less than %d bytes.",
                             (int) name.len, key, SG_TOKEN_SIZE);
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

    return sg_inputs_check_size(inputs);
}


static bool
sg_inputs_name(void *data, sg_str_t name)
{
    sg_inputs_t *inputs = data;

    if (inputs->inside
        || (!inputs->listed && sg_str_eq(name, sg_literal("input")))) {
        return true;
    }

    if (inputs->deliver == NULL && sg_str_eq(name, sg_literal("deliver"))) {
        inputs->in_deliver = true;
        return true;
    }

    if (!sg_str_among(name, SG_BODY_OPTIONS)) {
        return sg_inputs_fail(
            inputs, SG_SHAPE
            " Beside \"input\" it may have only deliver, " SG_BODY_OPTION_NAMES
            ".");
    }

    (void) snprintf(inputs->option, sizeof(inputs->option), "%.*s",
                    (int) name.len, name.data);

    return true;
}


/* An option is a number, a string or a list of those.  null is absent. */
static bool
sg_inputs_option_value(sg_inputs_t *inputs, const sg_value_t *value)
{
    if (value->type == SG_LIST && !inputs->in_option_list) {
        inputs->in_option_list = true;
        return true;
    }

    if (value->type == SG_NUMBER || value->type == SG_STRING) {
        if (!sg_inputs_add_option(inputs, sg_cstr(inputs->option), value)) {
            return false;
        }

    } else if (value->type != SG_NULL) {
        return sg_inputs_fail(inputs, "%s must be a number or text.",
                              inputs->option);
    }

    if (!inputs->in_option_list) {
        inputs->option[0] = '\0';
    }

    return true;
}


/*
 * The object "deliver" is gathered as an input is, and is taken out of the
 * lines at its end.  So its credentials never reach the spool.  null is absent.
 */
static bool
sg_inputs_begin_deliver(sg_inputs_t *inputs, const sg_value_t *value)
{
    if (value->type != SG_OBJECT) {
        inputs->in_deliver = false;

        return value->type == SG_NULL
               || sg_inputs_fail(inputs, "deliver must be an object.");
    }

    (void) sg_inputs_consume(inputs, inputs->scan.offset);
    inputs->inside = true;

    return true;
}


static bool
sg_inputs_end_deliver(sg_inputs_t *inputs)
{
    sg_buffer_t *lines = &inputs->lines;

    if (!sg_inputs_consume(inputs, inputs->scan.offset + 1) || lines->failed) {
        return false;
    }

    inputs->deliver = json_loadb((char *) lines->data + inputs->whole,
                                 lines->len - inputs->whole,
                                 JSON_REJECT_DUPLICATES, NULL);
    lines->len = inputs->whole;
    inputs->inside = inputs->in_deliver = false;

    return inputs->deliver
           || sg_inputs_fail(
               inputs,
               "deliver has a name twice, or a value that cannot be read.");
}


static bool
sg_inputs_value(void *data, const sg_value_t *value)
{
    sg_inputs_t *inputs = data;

    inputs->scan.nvalues = 0;

    if (inputs->inside) {
        return true;
    }

    if (inputs->in_deliver) {
        return sg_inputs_begin_deliver(inputs, value);
    }

    if (inputs->option[0]) {
        return sg_inputs_option_value(inputs, value);
    }

    if (inputs->list_depth == 0) {
        inputs->list_depth = value->type == SG_LIST ? inputs->scan.depth : 0;

        return inputs->list_depth
               || (value->type == SG_OBJECT && inputs->scan.depth == 1)
               || sg_inputs_fail(inputs, SG_SHAPE);
    }

    if (!sg_inputs_check_room(inputs)) {
        return false;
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

    if (inputs->in_option_list) {
        inputs->in_option_list = false;
        inputs->option[0] = '\0';
        return true;
    }

    if (inputs->in_deliver) {
        return inputs->scan.depth > 1 || sg_inputs_end_deliver(inputs);
    }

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

    sg_inputs_end_line(inputs);
    inputs->inside = false;

    return true;
}


void
sg_inputs_init(sg_inputs_t *inputs, int64_t min, int64_t max)
{
    static const sg_json_sink_t sink = { sg_inputs_name, sg_inputs_value,
                                         sg_inputs_close };

    inputs->min = min;
    inputs->max = max;
    inputs->options = json_object();
    sg_json_scan_init(&inputs->scan, &sink, inputs);
}


void
sg_inputs_free(sg_inputs_t *inputs)
{
    sg_buffer_free(&inputs->lines);
    json_decref(inputs->options);
    json_decref(inputs->deliver);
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
        scanned = sg_inputs_fail_memory(inputs);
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
    return sg_inputs_check_scan(inputs, sg_json_scan_end(&inputs->scan));
}


bool
sg_inputs_check_count(sg_inputs_t *inputs)
{
    return inputs->count >= inputs->min
           || sg_inputs_fail(inputs, "Should be at least %lld inputs",
                             (long long) inputs->min);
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
