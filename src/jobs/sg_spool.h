/*
 * The spool, version 1.  A batch has a directory SPOOL/v1/ID with these files:
 *
 *   inputs      one compact JSON object on each line, until the batch is ready
 *   results.N   lines of "r" or "e", for a record or an error, and its JSON
 *
 * Redis has the valid length of each results file.  Bytes past that are
 * ignored, since a runner that has lost its task lease may still append to its
 * file.  sg_checkpoint.h and sg_saved.h describe the other files.
 *
 * All functions here block.
 */

#ifndef SG_SPOOL_H
#define SG_SPOOL_H

#include <jansson.h>
#include <limits.h>
#include <stdio.h>

#include "core/base/sg_str.h"


#define SG_BATCHES_DIRECTORY "v1"
#define SG_INPUTS_NAME       "inputs"
#define SG_RESULTS_PREFIX    "results."

#define SG_SPOOL_MODE      0770
#define SG_SPOOL_FILE_MODE 0660
#define SG_SPOOL_INPUTS    (-1)
#define SG_LINE_RECORD     'r'
#define SG_LINE_ERROR      'e'

typedef struct {
    char dir[PATH_MAX];
} sg_spool_t;

typedef struct {
    int64_t  number;
    uint64_t size;
} sg_segment_t;

/* Both set the directory: from a batch's task, or from the spool's path. */
void sg_spool_init(sg_spool_t *spool, json_t *batch);
void sg_spool_locate(sg_spool_t *spool, const char *root, const char *id);

/* Returns the number that follows the prefix, or -1 for any other name. */
int64_t sg_name_number(const char *name, const char *prefix);

/* Opens SG_SPOOL_INPUTS or a results file.  On failure, errno says why. */
int   sg_spool_open(const sg_spool_t *spool, int64_t number, int flags);
FILE *sg_spool_read(const sg_spool_t *spool, int64_t number);

/*
 * When running as root, gives the file to the owner of the batch's directory,
 * so that nginx's workers can read it.
 */
bool sg_spool_adopt(const sg_spool_t *spool, int fd);
bool sg_spool_create(const sg_spool_t *spool);
bool sg_spool_remove(const sg_spool_t *spool);
void sg_spool_drop_inputs(const sg_spool_t *spool);

/* Empties all files, so that one which is still open takes no room. */
void sg_spool_truncate(const sg_spool_t *spool);

bool sg_spool_write(int fd, sg_str_t bytes);

/* Makes a new file, and its name, survive a power cut. */
bool sg_spool_sync(const sg_spool_t *spool, int fd);
bool sg_spool_sync_names(const sg_spool_t *spool);
bool sg_sync_directory(const char *path);

#endif
