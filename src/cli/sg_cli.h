/*
 * What a subcommand of the tool is: its name, its options, its help and the
 * function that runs it.
 */

#ifndef SG_CLI_H
#define SG_CLI_H

#include "client/sg_tool.h"


typedef struct sg_subcommand_s sg_subcommand_t;

/*
 * Runs a subcommand.  "options" has its arguments and options by name, each as
 * a string, a number, a list or true.
 */
typedef sg_exit_e (*sg_run_pt)(const sg_subcommand_t *sub, json_t *options);

struct sg_subcommand_s {
    const char *name; /* "key new" */

    /*
     * Both are lists of names, separated by spaces.  Arguments are required,
     * and may also be written as options.  A mark after a name says more:
     * "name!" is required, "name*" may be repeated, "name#" is a number,
     * "name~" is one that may be negative, and "name?" takes no value.  The
     * last argument may be left out if it is written "[name]".
     */
    const char *arguments;
    const char *options;

    const char *summary;
    const char *help;
    const char *example; /* what follows the name in the help */

    sg_run_pt   run;
    const char *method;
    const char *path;    /* with arguments as "{name}" */
    const char *body;    /* JSON to add the options to; NULL for no body */
    const char *list;    /* the answer's field to print as a table */
    const char *columns; /* of that table, as dotted paths */
};


/* All subcommands.  The last element has no name. */
extern const sg_subcommand_t sg_subcommands[];


#endif
