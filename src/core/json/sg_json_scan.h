/*
 * A strict scanner of JSON in UTF-8 (RFC 8259), with or without a byte order
 * mark.  Unlike a parser, it builds no tree, can pause after any byte, and
 * reports every occurrence of a repeated name.  What its sink tells it to skip
 * is not checked.
 */

#ifndef SG_JSON_SCAN_H
#define SG_JSON_SCAN_H

#include "core/json/sg_value.h"


#define SG_JSON_MAX_DEPTH 64


/* The bytes from offset "start" up to, but without, offset "end". */
typedef struct {
    size_t start;
    size_t end;
} sg_span_t;

/* Each returns false to stop the scan. */
typedef struct {
    bool (*name)(void *data, sg_str_t name);

    /*
     * "value" also reports the start of a list or an object, and "close" its
     * end.
     */
    bool (*value)(void *data, const sg_value_t *value);

    bool (*close)(void *data);
} sg_json_sink_t;

typedef struct {
    const sg_json_sink_t *sink;
    void                 *data;
    const char           *error;  /* NULL if the sink stopped the scan */
    size_t                offset; /* of the next byte, or of the error */

    /*
     * For the sink: the bytes of the value that is being reported.  For a list
     * or an object, "value" learns the start, and "close" the end.
     */
    sg_span_t span;

    /*
     * If the caller sets this, a further document may follow a line break, and
     * there may be any number of values.
     */
    bool lines;

    bool at_line;  /* a line break has followed the last value reported */
    bool skip_all; /* the skipping goes on past commas */
    size_t
        skip_depth; /* the lists and objects that are open in what is skipped */

    uint8_t  state;
    uint8_t  after;   /* the state after a string or a literal */
    uint8_t  pending; /* digits of an escape or bytes of a character to come */
    uint8_t  low;     /* bounds of the next of those bytes */
    uint8_t  high;
    unsigned depth;
    uint64_t objects; /* a bit for each open level, set for an object */
    uint32_t unit;
    uint32_t surrogate;
    size_t   nvalues;
    const char *literal; /* the bytes of it that are still to come */
    sg_token_t  token;
} sg_json_scan_t;


void sg_json_scan_init(sg_json_scan_t *scan, const sg_json_sink_t *sink,
                       void *data);
bool sg_json_scan(sg_json_scan_t *scan, sg_str_t piece);
bool sg_json_scan_end(sg_json_scan_t *scan);

/*
 * For a sink.  In "name", skips that member's value.  In "value", skips what is
 * in a list or an object, whose "close" then comes next.  Only strings and
 * brackets are followed there, so it is fast, and has no limit of depth.
 */
void sg_json_scan_skip(sg_json_scan_t *scan);

#endif
