/*
 * What all parts of the scrapegate tool share: exit codes, error messages and
 * the lookup of options.
 */

#ifndef SG_TOOL_H
#define SG_TOOL_H

#include "core/json/sg_reader.h"


/* Scripts depend on these numbers, which docs/scrapegate.1 lists. */
typedef enum {
    SG_EXIT_OK,
    SG_EXIT_FAILED,
    SG_EXIT_USAGE,
    SG_EXIT_NOT_FOUND,
    SG_EXIT_CONFLICT,
    SG_EXIT_DENIED,
    SG_EXIT_UNAVAILABLE
} sg_exit_e;

/* Returns the string of that name in a JSON object, or NULL. */
#define sg_option(options, name)                                               \
    json_string_value(json_object_get(options, name))

/*
 * Replaces the control characters of UTF-8 text, other than those in "allowed",
 * so that it cannot give commands to a terminal.  The text may come in pieces;
 * *last carries over from one to the next, and starts as 0.
 */
void sg_make_printable(char *text, size_t len, const char *allowed,
                       uint8_t *last);

/* Prints a line on standard error.  Its arguments may be anybody's text. */
void sg_say(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Prints such a line, and returns the code. */
sg_exit_e sg_fail(sg_exit_e code, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

#endif
