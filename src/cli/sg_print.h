/*
 * Prints the gate's answers, as text for people or as JSON for scripts.
 */

#ifndef SG_PRINT_H
#define SG_PRINT_H

#include "cli/sg_cli.h"


#define SG_MAX_COLUMNS 12

/* A table that is printed in parts.  Starts as all zeroes, but for "columns". */
typedef struct {
    const char *columns;
    int         width[SG_MAX_COLUMNS];
    bool        begun;
} sg_table_print_t;


/* "columns" are dotted paths with spaces between them. */
void sg_print_table(json_t *items, const char *columns);

/* Prints more of a table, whose columns widen if these items need that. */
void sg_print_rows(sg_table_print_t *table, json_t *items);

/* Prints a line for each value, with its dotted path. */
void sg_print_record(json_t *record);

void sg_print_json(json_t *value);

/* The same with jansson's flags, and no end of the line. */
void sg_print_json_as(json_t *value, size_t flags);

/* Prints JSON if the options have "json", and otherwise a record. */
void sg_print_answer(json_t *options, json_t *answer);

#endif
