/*
 * Renews the leases that this worker holds, with one call for up to 100.  A
 * renewal also adds a lease that Redis does not know, which is how a Redis that
 * has lost its data learns again what is in flight.
 */

#ifndef SG_RENEWAL_H
#define SG_RENEWAL_H

#include <stdbool.h>


/* Renews those that are due, or all. */
void sg_renewal_run(bool all);

#endif
