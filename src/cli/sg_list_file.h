/*
 * Reads the file of "job submit": a URL on each line, a table, or JSON.
 */

#ifndef SG_LIST_FILE_H
#define SG_LIST_FILE_H

#include "client/sg_tool.h"
#include "core/base/sg_buffer.h"


/*
 * Takes the options "file", "encoding", "column" and "keep".  Gives the body of
 * a trigger with a NUL after it, which the caller must free in any case.
 */
sg_exit_e sg_list_file_read(json_t *options, sg_buffer_t *body);

#endif
