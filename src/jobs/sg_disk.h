/*
 * The room in the file system of a spool.
 */

#ifndef SG_DISK_H
#define SG_DISK_H

#include <stdint.h>


#define SG_DISK_UNKNOWN (-1)

typedef struct {
    int64_t free; /* the bytes that a user other than root can still write */
    int64_t size;
} sg_disk_t;

/* Blocks.  Both figures are SG_DISK_UNKNOWN if the file system does not say. */
sg_disk_t sg_disk_measure(const char *path);

#endif
