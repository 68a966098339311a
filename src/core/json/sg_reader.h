/*
 * Reads typed fields from a JSON document and knows the path to where it is,
 * so that a mistake is reported as "workspaces.acme.keys[2].id: cause".
 *
 * A field that is absent or null leaves its result untouched.  After the first
 * mistake every function returns false and the reader is of no further use.
 */

#ifndef SG_READER_H
#define SG_READER_H

#include "core/base/sg_str.h"

#include <jansson.h>


#define SG_ERROR_SIZE 512


typedef struct {
    char text[SG_ERROR_SIZE];

    /* of the field's path at the start of the text; may be 0 */
    size_t path_len;
} sg_error_t;

typedef struct {
    sg_error_t *error;
    size_t      len;
    char        path[SG_ERROR_SIZE / 2];
} sg_reader_t;


/*
 * Parses UTF-8, with or without a byte order mark.  On failure, returns NULL
 * with an error that names the line.
 */
json_t *sg_json_parse(sg_str_t text, sg_error_t *error);

/* A string's text; empty for any other value. */
sg_str_t sg_json_text(const json_t *value);

/*
 * The first two extend the path, and return a mark with which sg_reader_leave()
 * restores it.
 */
size_t sg_reader_enter(sg_reader_t *reader, const char *name);
size_t sg_reader_enter_index(sg_reader_t *reader, size_t index);
void   sg_reader_leave(sg_reader_t *reader, size_t mark);

/*
 * Reports a mistake in a field, or at the current path if "field" is NULL.
 * Returns false.
 */
bool sg_reader_fail(sg_reader_t *reader, const char *field, const char *format,
                    ...) __attribute__((format(printf, 3, 4)));

/* Requires an object with no other fields than the space-separated ones. */
bool sg_reader_object(sg_reader_t *reader, json_t *value, const char *fields);

/*
 * Requires "version" to be 1.  Call it before sg_reader_object(), so that a
 * newer file is reported as such and not for its unknown fields.
 */
bool sg_reader_version(sg_reader_t *reader, json_t *root);

json_t *sg_reader_get(json_t *object, const char *field);
bool sg_reader_require(sg_reader_t *reader, json_t *object, const char *field);

bool sg_reader_integer(sg_reader_t *reader, json_t *object, const char *field,
                       int64_t min, int64_t max, int64_t *result);
bool sg_reader_boolean(sg_reader_t *reader, json_t *object, const char *field,
                       bool *result);
bool sg_reader_string(sg_reader_t *reader, json_t *object, const char *field,
                      sg_str_t *result);

/* An RFC 3339 time or a date, in seconds. */
bool sg_reader_time(sg_reader_t *reader, json_t *object, const char *field,
                    int64_t *result);

/* A TIME such as "10m", or a number of seconds; in ms. */
bool sg_reader_duration(sg_reader_t *reader, json_t *object, const char *field,
                        uint64_t *result);

/*
 * Gives each string of a list, or a single string, to "take", which returns
 * NULL or else what is wrong with it.
 */
bool sg_reader_strings(sg_reader_t *reader, json_t *object, const char *field,
                       const char *(*take)(void *data, sg_str_t text),
                       void *data);

#endif
