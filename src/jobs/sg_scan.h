/*
 * Goes through a spool for the batches that have changed since a given time, in
 * these parts:
 *
 *   1. directories that have inputs, since their batches may have to run
 *   2. the notes of deleted batches
 *   3. the other directories
 *   4. if it looks at all batches: notes whose batch is gone, to remove them
 *
 * Within a part, names come in falling order, which for ids is newest first.  A
 * position is therefore a part and a name, and any gate can go on from it.  The
 * directory is listed once for each SG_SCAN_NAMES names, which bounds the
 * memory however many there are.
 */

#ifndef SG_SCAN_H
#define SG_SCAN_H

#include "jobs/sg_task.h"


#define SG_SCAN_NAMES     16384
#define SG_SCAN_NAME_SIZE 48

typedef enum {
    SG_SCAN_UNFINISHED,
    SG_SCAN_REMOVED,
    SG_SCAN_FINISHED,
    SG_SCAN_NOTES,
    SG_SCAN_PARTS
} sg_scan_part_e;

typedef struct {
    char text[SG_SCAN_NAME_SIZE];
} sg_scan_name_t;

/* Set the first four members, and zero the rest. */
typedef struct {
    const char    *root;
    int64_t        since; /* in seconds; 0 for all */
    sg_scan_part_e part;
    sg_scan_name_t last; /* that was looked at; "" at the part's start */

    sg_scan_name_t *names;
    size_t          count;
    size_t          next;
    bool            listed_all;
} sg_scan_t;


/*
 * Blocks.  Looks at a bounded number of names, and appends the ids of "max"
 * batches at most to the array.  Returns 1 if the part has more, 0 at its end,
 * and -1 with errno if the directory cannot be listed.
 */
int sg_scan_next(sg_scan_t *scan, json_t *ids, size_t max);

/* Frees the names, and puts the position at the start of the part. */
void sg_scan_reset(sg_scan_t *scan);

#endif
