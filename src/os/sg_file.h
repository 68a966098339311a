/*
 * Whole files.  These block, so a worker never calls them.
 */

#ifndef SG_FILE_H
#define SG_FILE_H

#include "core/sg_reader.h"


/* Returns memory for the caller to free, which *text then views, or NULL. */
void *sg_file_read(const char *path, size_t max, sg_str_t *text,
                   sg_error_t *error);

#endif
