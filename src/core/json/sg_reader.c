#include "core/json/sg_reader.h"

#include "core/base/sg_calendar.h"
#include "core/limits/sg_rate.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>


json_t *
sg_json_parse(sg_str_t text, sg_error_t *error)
{
    char        *quote;
    json_t      *root;
    json_error_t cause;

    text = sg_str_without_bom(text);

    root = json_loadb((const char *) text.data, text.len,
                      JSON_REJECT_DUPLICATES, &cause);
    if (root) {
        return root;
    }

    /* The text that jansson quotes could be a key pasted by mistake. */

    quote = strstr(cause.text, " near '");
    if (quote) {
        *quote = '\0';
    }

    error->path_len = 0;
    (void) snprintf(error->text, sizeof(error->text),
                    "line %d, column %d: not valid JSON in UTF-8: %s",
                    cause.line, cause.column, cause.text);

    return NULL;
}


sg_str_t
sg_json_text(const json_t *value)
{
    return json_is_string(value)
               ? sg_str(json_string_value(value), json_string_length(value))
               : sg_literal("");
}


static void
sg_reader_append(sg_reader_t *reader, const char *text)
{
    for (; *text && reader->len < sizeof(reader->path) - 1; text++) {
        reader->path[reader->len++] = (char) ((uint8_t) *text < ' ' ? '?'
                                                                    : *text);
    }

    /*
     * If the path was truncated inside a UTF-8 character, drop the start of
     * that character.
     */

    for (; (*text & 0xc0) == 0x80; text--) {
        reader->len--;
    }
}


size_t
sg_reader_enter(sg_reader_t *reader, const char *name)
{
    size_t mark;

    mark = reader->len;

    sg_reader_append(reader, mark ? "." : "");
    sg_reader_append(reader, name);

    return mark;
}


size_t
sg_reader_enter_index(sg_reader_t *reader, size_t index)
{
    char   text[24];
    size_t mark;

    mark = reader->len;

    (void) snprintf(text, sizeof(text), "[%zu]", index);
    sg_reader_append(reader, text);

    return mark;
}


void
sg_reader_leave(sg_reader_t *reader, size_t mark)
{
    reader->len = mark;
}


bool
sg_reader_fail(sg_reader_t *reader, const char *field, const char *format, ...)
{
    int     n;
    va_list args;

    if (field) {
        (void) sg_reader_enter(reader, field);
    }

    reader->error->path_len = reader->len;

    if (reader->len == 0) {
        sg_reader_append(reader, "the document");
    }

    n = snprintf(reader->error->text, SG_ERROR_SIZE,
                 "%.*s: ", (int) reader->len, reader->path);

    va_start(args, format);
    (void) vsnprintf(reader->error->text + n, SG_ERROR_SIZE - n, format, args);
    va_end(args);

    return false;
}


static bool
sg_is_listed(const char *name, const char *fields)
{
    sg_str_t rest;

    for (rest = sg_cstr(fields); rest.len;) {
        if (sg_str_eq(sg_str_cut(&rest, ' '), sg_cstr(name))) {
            return true;
        }
    }

    return false;
}


bool
sg_reader_object(sg_reader_t *reader, json_t *value, const char *fields)
{
    json_t     *member;
    const char *name;

    if (!json_is_object(value)) {
        return sg_reader_fail(reader, NULL, "must be an object");
    }

    json_object_foreach(value, name, member)
    {
        if (!sg_is_listed(name, fields)) {
            return sg_reader_fail(reader, name,
                                  *fields
                                      ? "unknown field; the fields here are: %s"
                                      : "unknown field; there are none here%s",
                                  fields);
        }
    }

    return true;
}


bool
sg_reader_version(sg_reader_t *reader, json_t *root)
{
    return !json_is_object(root)
           || json_number_value(json_object_get(root, "version")) == 1
           || sg_reader_fail(reader, "version",
                             "must be the number 1, the only version that this "
                             "release reads");
}


json_t *
sg_reader_get(json_t *object, const char *field)
{
    json_t *value;

    value = json_object_get(object, field);

    return json_is_null(value) ? NULL : value;
}


bool
sg_reader_require(sg_reader_t *reader, json_t *object, const char *field)
{
    return sg_reader_get(object, field)
           || sg_reader_fail(reader, field, "is required");
}


bool
sg_reader_integer(sg_reader_t *reader, json_t *object, const char *field,
                  int64_t min, int64_t max, int64_t *result)
{
    double  n;
    json_t *value;

    value = sg_reader_get(object, field);
    if (value == NULL) {
        return true;
    }

    n = json_number_value(value);

    if (!json_is_number(value) || n < (double) min || n > (double) max
        || n != (double) (int64_t) n)
    {
        return sg_reader_fail(
            reader, field,
            "must be a whole number from %" PRId64 " to %" PRId64 "%s", min,
            max, json_is_string(value) ? ", without quotes" : "");
    }

    *result = (int64_t) n;

    return true;
}


bool
sg_reader_boolean(sg_reader_t *reader, json_t *object, const char *field,
                  bool *result)
{
    json_t *value;

    value = sg_reader_get(object, field);
    if (value == NULL) {
        return true;
    }

    if (!json_is_boolean(value)) {
        return sg_reader_fail(reader, field,
                              "must be true or false, without quotes");
    }

    *result = json_is_true(value);

    return true;
}


static bool
sg_reader_text(sg_reader_t *reader, json_t *value, const char *field,
               sg_str_t *result)
{
    *result = sg_json_text(value);

    return json_is_string(value)
           || sg_reader_fail(reader, field, "must be a string");
}


bool
sg_reader_string(sg_reader_t *reader, json_t *object, const char *field,
                 sg_str_t *result)
{
    json_t *value;

    value = sg_reader_get(object, field);

    return value == NULL || sg_reader_text(reader, value, field, result);
}


bool
sg_reader_time(sg_reader_t *reader, json_t *object, const char *field,
               int64_t *result)
{
    sg_str_t text = { 0 };

    return sg_reader_string(reader, object, field, &text)
           && (text.data == NULL || sg_time_parse(text, result)
               || sg_reader_fail(reader, field,
                                 "must be a date such as 2030-01-31, or a time "
                                 "with its zone such as 2030-01-31T12:00:00Z"));
}


bool
sg_reader_duration(sg_reader_t *reader, json_t *object, const char *field,
                   uint64_t *result)
{
    bool     valid;
    double   ms;
    json_t  *value = sg_reader_get(object, field);
    sg_str_t text = sg_json_text(value);

    if (value == NULL) {
        return true;
    }

    if (json_is_number(value)) {
        ms = json_number_value(value) * 1000;
        valid = ms >= 0 && ms <= (double) SG_MAX_TIME;

    } else {
        ms = (double) sg_time_length(text);
        valid = ms > 0 || sg_str_among(text, "0 0s");
    }

    *result = valid ? (uint64_t) ms : 0;

    return valid
           || sg_reader_fail(
               reader, field,
               "must be a time such as \"10m\", or a number of seconds; 366 days at most");
}


bool
sg_reader_strings(sg_reader_t *reader, json_t *object, const char *field,
                  const char *(*take)(void *data, sg_str_t text), void *data)
{
    size_t      i, n, mark;
    json_t     *value, *item;
    sg_str_t    text;
    const char *cause;

    value = sg_reader_get(object, field);
    n = json_is_array(value) ? json_array_size(value) : value != NULL;

    for (i = 0; i < n; i++) {
        mark = sg_reader_enter(reader, field);
        item = value;

        if (json_is_array(value)) {
            (void) sg_reader_enter_index(reader, i);
            item = json_array_get(value, i);
        }

        if (!sg_reader_text(reader, item, NULL, &text)) {
            return false;
        }

        cause = take(data, text);
        if (cause) {
            return sg_reader_fail(reader, NULL, "%s", cause);
        }

        sg_reader_leave(reader, mark);
    }

    return true;
}
