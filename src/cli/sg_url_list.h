/*
 * The inputs that have been read from a list, as the body of a trigger.  The
 * readers of each form add to it.  A function that returns false has printed
 * the reason.
 */

#ifndef SG_URL_LIST_H
#define SG_URL_LIST_H

#include "client/sg_tool.h"
#include "core/base/sg_buffer.h"


#define SG_LIST_SHOWN 10 /* places that a note names */

/* The places in the file that one note is about. */
typedef struct {
    size_t      count;
    const char *unit;
    long long   first[SG_LIST_SHOWN];
} sg_list_note_t;

typedef struct {
    const char *file;
    const char *column; /* --column, or NULL */
    json_t     *keep;   /* the list of --keep, or NULL */

    /* The place that is being read, such as "line" 3. */
    const char *unit;
    long long   number;

    sg_buffer_t    body;    /* up to the end of the last input */
    sg_buffer_t    options; /* members for beside "input", each after a comma */
    size_t         count;
    json_t        *kept; /* has the names of --keep that have been found */
    sg_list_note_t empty;
} sg_url_list_t;


/* Prints the file, the place and the message.  Returns false. */
bool sg_list_fail(const sg_url_list_t *list, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* The first adds the current place.  The second prints nothing without one. */
void sg_list_note(const sg_url_list_t *list, sg_list_note_t *note);
void sg_list_tell(const sg_url_list_t *list, const sg_list_note_t *note,
                  const char *text);

/* Counts the line ends, which may be LF, CRLF or CR. */
long long sg_list_count_lines(sg_str_t text);

/* Whether the text begins with "http:" or "https:". */
bool sg_list_has_scheme(sg_str_t text);

/* Requires an http or https URL.  "advice" ends the message. */
bool sg_list_check_url(const sg_url_list_t *list, sg_str_t url,
                       const char *advice);

/* Whether a --keep names this column or member.  It then counts as found. */
bool sg_list_keeps(sg_url_list_t *list, sg_str_t name);

/* Appends text as a JSON string. */
void sg_list_put_string(sg_buffer_t *out, sg_str_t text);

/* Appends a comma to members of a JSON object, unless there is none yet. */
#define sg_list_put_comma(members)                                             \
    sg_buffer_put(members, (members)->len ? "," : "")

/* Adds an input.  Both texts are members of a JSON object, without braces. */
void sg_list_add(sg_url_list_t *list, const sg_buffer_t *members,
                 const sg_buffer_t *kept);

/* Adds an input of a URL, and of "kept" unless that is NULL. */
void sg_list_add_url(sg_url_list_t *list, sg_str_t url,
                     const sg_buffer_t *kept);

#endif
