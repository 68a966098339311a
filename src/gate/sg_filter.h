/*
 * Takes each answer through the gate: its cap, its charge, its headers, the id
 * of a backend's job, and the release of its leases.
 */

#ifndef SG_FILTER_H
#define SG_FILTER_H


void sg_filter_install(void);

#endif
