/*
 * The leases that this worker holds, and their renewal in batches.
 */

#ifndef SG_RENEWAL_H
#define SG_RENEWAL_H

#include "store/limits/sg_lease.h"


void sg_renewal_init(void);

/* A lease that Redis has not confirmed is due at once. */
void sg_renewal_add(sg_lease_t *lease, bool confirmed);
void sg_renewal_remove(sg_lease_t *lease);

/* Any lease that is held, or NULL. */
sg_lease_t *sg_renewal_any(void);

/* Renews those that are due, or all. */
void sg_renewal_run(bool all);

#endif
