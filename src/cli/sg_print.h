/*
 * Prints the gate's answers, as text for people or as JSON for scripts.
 */

#ifndef SG_PRINT_H
#define SG_PRINT_H

#include "cli/sg_cli.h"


/* "columns" are dotted paths with spaces between them. */
void sg_print_table(json_t *items, const char *columns);

/* Prints a line for each value, with its dotted path. */
void sg_print_record(json_t *record);

void sg_print_json(json_t *value);

/* Prints JSON if the options have "json", and otherwise a record. */
void sg_print_answer(json_t *options, json_t *answer);

#endif
