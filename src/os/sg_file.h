/*
 * Whole files.  These block, so a worker never calls them.
 */

#ifndef SG_FILE_H
#define SG_FILE_H

#include "core/sg_reader.h"


/* Returns memory for the caller to free, which *text then views, or NULL. */
void *sg_file_read(const char *path, size_t max, sg_str_t *text,
                   sg_error_t *error);

/*
 * Replaces a file in one step, which also survives a power cut, and keeps its
 * owner and mode.  "dir" is its directory, opened.
 */
bool sg_file_replace(int dir, const char *path, sg_str_t text,
                     sg_error_t *error);

#endif
