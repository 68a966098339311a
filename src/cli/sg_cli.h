/*
 * The scrapegate command: what its subcommands get, and how they end.
 */

#ifndef SG_CLI_H
#define SG_CLI_H

#include <jansson.h>
#include <stdbool.h>


typedef enum {
    SG_EXIT_OK,
    SG_EXIT_FAILED,
    SG_EXIT_USAGE
} sg_exit_e;

typedef struct {
    const char *name; /* "key new" */
    const char *summary;

    /* "name" takes a value; "name!" is required; "name*" may be repeated. */
    const char *options;

    const char *help;

    /* The options are strings, or lists of them, by their names. */
    sg_exit_e (*run)(json_t *options);
} sg_subcommand_t;


extern const sg_subcommand_t sg_key_new;


#define sg_option(options, name)                                               \
    json_string_value(json_object_get(options, name))

/* Prints the message on standard error and returns the code. */
sg_exit_e sg_fail(sg_exit_e code, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

#endif
