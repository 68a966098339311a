/*
 * Writes JSON text to a stream, in constant memory.  Once a write fails,
 * "failed" is set and nothing more is written, so one check at the end is
 * enough, and errno still tells why.
 */

#ifndef SG_JSON_WRITER_H
#define SG_JSON_WRITER_H

#include <stdio.h>

#include "core/base/sg_str.h"


/* The most bytes of a JSON string that stand for one byte of text. */
#define SG_LONGEST_ESCAPE (sizeof("\\u0000") - 1)


/* The stream is not locked, so only one thread at a time may use it. */
typedef struct {
    FILE  *file;
    size_t written;
    bool   failed;
} sg_json_writer_t;

/* Writes text that is JSON already, or a part of it. */
void sg_json_write(sg_json_writer_t *writer, sg_str_t text);

#define sg_json_write_literal(writer, text)                                    \
    sg_json_write(writer, sg_literal(text))

/* Writes a string, with the escapes that Jansson uses.  It must be UTF-8. */
void sg_json_write_string(sg_json_writer_t *writer, sg_str_t text);

/* Writes any bytes, as a string in Base64. */
void sg_json_write_base64(sg_json_writer_t *writer, sg_str_t bytes);

#endif
