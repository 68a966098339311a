/*
 * Whole files.  These block, so a worker never calls them.
 */

#ifndef SG_FILE_H
#define SG_FILE_H

#include "core/json/sg_reader.h"


#define SG_SECRET_SIZE 4096


/* Returns memory for the caller to free, which *text then views, or NULL. */
void *sg_file_read(const char *path, size_t max, sg_str_t *text,
                   sg_error_t *error);

/* Reads a password or a token, which "what" names in a message. */
bool sg_file_secret(const char *path, const char *what,
                    char secret[SG_SECRET_SIZE], sg_error_t *error);

/*
 * Replaces a file in one step, which also survives a power cut, and keeps its
 * owner and mode.  "dir" is its directory, opened.
 */
bool sg_file_replace(int dir, const char *path, sg_str_t text,
                     sg_error_t *error);

#endif
