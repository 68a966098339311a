/*
 * Reads the inputs of a job from a file: a URL on each line, a table with a
 * column "url", or JSON.
 */

#ifndef SG_URL_LIST_H
#define SG_URL_LIST_H

#include "cli/sg_cli.h"


/* Appends an object for each input to the list "inputs". */
sg_exit_e sg_url_list_read(const char *file, json_t *inputs);

#endif
