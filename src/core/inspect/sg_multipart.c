#include "core/inspect/sg_multipart.h"

#include "core/inspect/sg_media.h"

#include <string.h>


typedef enum {
    SG_IN_PREAMBLE,
    SG_AFTER_DELIMITER,
    SG_IN_HEADER,
    SG_IN_CONTENT,
    SG_IN_EPILOGUE
} sg_multipart_state_e;


static bool
sg_multipart_malformed(sg_multipart_t *scan)
{
    scan->error = "it is not plain, well-formed multipart/form-data";

    return false;
}


/*
 * Enters a state in which a delimiter may come at once, and so acts as if CRLF
 * had just been read.
 */
static void
sg_multipart_begin(sg_multipart_t *scan, sg_multipart_state_e state)
{
    scan->state = state;
    scan->matched = 1;
    scan->before_line = '\r';
    scan->token.len = 0;
}


bool
sg_multipart_init(sg_multipart_t *scan, sg_str_t content_type, sg_pair_pt pair,
                  void *data)
{
    sg_str_t boundary;

    memset(scan, 0, offsetof(sg_multipart_t, name));

    scan->pair = pair;
    scan->data = data;

    if (!sg_media_parameter(content_type, "boundary", &boundary)
        || boundary.len == 0 || boundary.len > SG_BOUNDARY_MAX)
    {
        return sg_multipart_malformed(scan);
    }

    memcpy(scan->delimiter, "\n--", sizeof("\n--"));
    memcpy(scan->delimiter + 3, boundary.data, boundary.len);
    scan->delimiter_len = 3 + boundary.len;

    sg_multipart_begin(scan, SG_IN_PREAMBLE);

    return true;
}


static bool
sg_multipart_header(sg_multipart_t *scan, sg_str_t line)
{
    sg_str_t name, value;

    name = sg_str_cut(&line, ':');

    if (name.len != sg_str_trim(name).len) {
        return false;
    }

    if (sg_str_among(name, "content-transfer-encoding")) {
        return sg_str_among(sg_str_trim(line), "7bit 8bit binary");
    }

    if (sg_str_among(name, "content-type")) {
        return !sg_media_is(line, "multipart/mixed") && sg_media_is_ascii(line);
    }

    if (!sg_str_among(name, "content-disposition")) {
        return true;
    }

    if (scan->named || !sg_media_is(line, "form-data")
        || !sg_media_parameter(line, "name", &value) || value.data == NULL)
    {
        return false;
    }

    scan->named = true;
    scan->name.len = 0;
    sg_token_append(&scan->name, value.data, value.len);

    scan->file = !sg_media_parameter(line, "filename", &value) || value.data;

    return true;
}


/*
 * Handles a line, without its line feed: the rest of a delimiter's line, or a
 * line of a part's header.
 */
static bool
sg_multipart_line(sg_multipart_t *scan)
{
    sg_value_t line = sg_token_value(&scan->token, SG_TEXT);

    scan->token.len = 0;

    if (line.clipped || line.text.len == 0
        || line.text.data[--line.text.len] != '\r'
        || sg_str_has(line.text, '\r'))
    {
        return false;
    }

    if (scan->state == SG_AFTER_DELIMITER) {
        scan->state = SG_IN_HEADER;
        scan->named = false;
        return line.text.len == 0;
    }

    if (line.text.len) {
        return sg_multipart_header(scan, line.text);
    }

    sg_multipart_begin(scan, SG_IN_CONTENT);

    return scan->named;
}


static bool
sg_multipart_delimiter(sg_multipart_t *scan)
{
    bool       content = scan->state == SG_IN_CONTENT;
    size_t     tail = scan->delimiter_len + 1;
    sg_value_t value;

    if (scan->state == SG_IN_EPILOGUE || scan->before_line != '\r') {
        return sg_multipart_malformed(scan);
    }

    scan->token.len -= scan->token.len < tail ? scan->token.len : tail;
    value = sg_token_value(&scan->token, SG_TEXT);

    scan->state = SG_AFTER_DELIMITER;
    scan->token.len = 0;

    return !content
           || scan->pair(scan->data, sg_token_value(&scan->name, SG_TEXT).text,
                         scan->file ? NULL : &value);
}


static bool
sg_multipart_byte(sg_multipart_t *scan, uint8_t ch)
{
    bool in_line = scan->state == SG_AFTER_DELIMITER
                   || scan->state == SG_IN_HEADER;

    if (in_line && ch == '\n') {
        return sg_multipart_line(scan) || sg_multipart_malformed(scan);
    }

    sg_token_add(&scan->token, ch);

    if (in_line) {
        if (scan->state == SG_AFTER_DELIMITER && scan->token.len == 2
            && memcmp(scan->token.data, "--", 2) == 0)
        {
            sg_multipart_begin(scan, SG_IN_EPILOGUE);
        }

        return true;
    }

    if (ch == '\n') {
        scan->before_line = scan->last;
    }

    scan->matched = ch == scan->delimiter[scan->matched] ? scan->matched + 1
                                                         : ch == '\n';

    return scan->matched < scan->delimiter_len || sg_multipart_delimiter(scan);
}


bool
sg_multipart_scan(sg_multipart_t *scan, sg_str_t piece)
{
    size_t i;

    for (i = 0; i < piece.len; scan->last = piece.data[i++]) {
        if (!sg_multipart_byte(scan, piece.data[i])) {
            return false;
        }
    }

    return true;
}


bool
sg_multipart_end(sg_multipart_t *scan)
{
    return scan->state == SG_IN_EPILOGUE || sg_multipart_malformed(scan);
}


bool
sg_multipart_is_in(const sg_multipart_t *scan, sg_str_t name)
{
    return scan->state == SG_IN_CONTENT
           && sg_str_eq(sg_token_value(&scan->name, SG_TEXT).text, name);
}
