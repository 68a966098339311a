/*
 * Reads the counters of all workers, and how full the shared memory is.
 */

#ifndef SG_METRICS_H
#define SG_METRICS_H

#include "store/sg_counters.h"


typedef struct {
    const char *name;
    size_t      used;
    size_t      size;
} sg_memory_part_t;

typedef struct {
    size_t records;
    size_t slots;   /* in use by workspaces, not by pools */
    size_t waiting; /* requests in wait lists */
} sg_lease_gauges_t;

typedef struct {
    sg_counters_t     counters;
    sg_lease_gauges_t leases;
    sg_memory_part_t  part[7]; /* of shared memory */
} sg_metrics_t;


void sg_metrics_read(sg_metrics_t *metrics);

sg_lease_gauges_t sg_metrics_leases(void);

/* Only the counters, without locking the zone. */
void sg_metrics_sum(sg_counters_t *counters);

/*
 * Makes a name fit for a label or for JSON, by putting "?" for some bytes.  The
 * path of a socket may have any.
 */
void sg_make_label(u_char *name, size_t len);

#endif
