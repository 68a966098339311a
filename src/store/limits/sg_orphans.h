/*
 * Frees the records of the lease table that no living worker will release.
 */

#ifndef SG_ORPHANS_H
#define SG_ORPHANS_H

/* Releases what dead workers held, and API leases that have expired. */
void sg_orphans_release(void);

#endif
