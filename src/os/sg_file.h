/*
 * Whole files.  These block, so a worker never calls them.
 */

#ifndef SG_FILE_H
#define SG_FILE_H

#include "core/json/sg_reader.h"


#define SG_SECRET_SIZE 4096


/*
 * Reads a file of "max" bytes at most into *text.  Returns the memory, which
 * the caller must free, or NULL.
 */
void *sg_file_read(const char *path, size_t max, sg_str_t *text,
                   sg_error_t *error);

/* Reads a password or a token, which "what" names in a message. */
bool sg_file_secret(const char *path, const char *what,
                    char secret[SG_SECRET_SIZE], sg_error_t *error);

/*
 * Replaces a file atomically and durably, and keeps its owner and mode.  "dir"
 * is an open descriptor of its directory.
 */
bool sg_file_replace(int dir, const char *path, sg_str_t text,
                     sg_error_t *error);

#endif
