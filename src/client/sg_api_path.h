/*
 * Builds the path of a call from the tool's arguments.
 */

#ifndef SG_API_PATH_H
#define SG_API_PATH_H

#include "client/sg_tool.h"
#include "core/base/sg_buffer.h"


#define SG_PATH_SIZE 1024


/* Fills in each "{name}" of the pattern from the strings of "values". */
sg_exit_e sg_client_path(char path[SG_PATH_SIZE], const char *pattern,
                         json_t *values);

/* Appends a parameter to the query of a path, unless the value is NULL. */
void sg_client_parameter(sg_buffer_t *path, const char *name,
                         const char *value);

/* Ends the path with a NUL, and returns it; or NULL without memory. */
const char *sg_client_path_end(sg_buffer_t *path);

/* The same for a path that must fit SG_PATH_SIZE, as that of a list must. */
sg_exit_e sg_client_short_path_end(sg_buffer_t *path);

#endif
