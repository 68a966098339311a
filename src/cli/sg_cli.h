/*
 * The scrapegate command: what its subcommands get, and how they end.
 */

#ifndef SG_CLI_H
#define SG_CLI_H

#include "core/json/sg_reader.h"


typedef enum {
    SG_EXIT_OK,
    SG_EXIT_FAILED,
    SG_EXIT_USAGE,
    SG_EXIT_NOT_FOUND,
    SG_EXIT_CONFLICT,
    SG_EXIT_DENIED,
    SG_EXIT_UNAVAILABLE
} sg_exit_e;

typedef struct sg_subcommand_s sg_subcommand_t;

/* The options are strings, numbers, lists or true, by their names. */
typedef sg_exit_e (*sg_run_pt)(const sg_subcommand_t *sub, json_t *options);

struct sg_subcommand_s {
    const char *name; /* "key new" */

    /*
     * Both are names with spaces between them.  Arguments are required, and may
     * be written as options too.  "name!" is required, "name*" may be repeated,
     * "name#" is a number, and "name?" takes no value.
     */
    const char *arguments;
    const char *options;

    const char *summary;
    const char *help;
    const char *example; /* what follows the name */

    sg_run_pt   run;
    const char *method;
    const char *path;    /* with arguments as "{name}" */
    const char *body;    /* JSON that the other options are added to */
    const char *list;    /* the answer's field that is a table */
    const char *columns; /* as dotted paths */
};


/* Ends with one that has no name. */
extern const sg_subcommand_t sg_subcommands[];


#define sg_option(options, name)                                               \
    json_string_value(json_object_get(options, name))

/* Prints the message on standard error and returns the code. */
sg_exit_e sg_fail(sg_exit_e code, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

#endif
