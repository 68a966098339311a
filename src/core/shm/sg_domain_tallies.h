/*
 * The counts of the busiest domains, and of the workspaces that scrape each of
 * them most, in fixed memory that processes share.  The caller does the
 * locking.  A domain hashes to one of many sg_top_t, which says whose counts
 * are dropped when there are too many domains.
 */

#ifndef SG_DOMAIN_TALLIES_H
#define SG_DOMAIN_TALLIES_H

#include "core/base/sg_buffer.h"
#include "core/shm/sg_top.h"


#define SG_DOMAIN_BUCKETS 128
#define SG_DOMAIN_TALLIES ((size_t) SG_DOMAIN_BUCKETS * SG_TOP_SIZE)

/* Room for a host and for an id, with a NUL. */
#define SG_DOMAIN_SIZE    256
#define SG_WORKSPACE_SIZE 65


/* What one scrape adds.  The two names are fingerprints, and not 0. */
typedef struct {
    uint64_t domain_name;
    sg_str_t domain;
    uint32_t requests;
    uint32_t blocked;
    uint32_t failed;
    uint64_t workspace_name;
    sg_str_t workspace; /* may be empty */
} sg_domain_count_t;

typedef struct {
    uint32_t requests;
    uint32_t blocked;
    uint32_t failed;
    sg_top_t workspaces;
    char     domain[SG_DOMAIN_SIZE];
    char     workspace[SG_TOP_SIZE][SG_WORKSPACE_SIZE];
} sg_domain_tally_t;

/* It is empty while "bucket" is all zeroes. */
typedef struct {
    sg_top_t          bucket[SG_DOMAIN_BUCKETS];
    sg_domain_tally_t tally[SG_DOMAIN_TALLIES];
} sg_domain_tallies_t;


void sg_domain_tallies_clear(sg_domain_tallies_t *tallies);
void sg_domain_tallies_add(sg_domain_tallies_t     *tallies,
                           const sg_domain_count_t *count);

/* NULL if that domain has no tally. */
const sg_domain_tally_t *sg_domain_tallies_find(
    const sg_domain_tallies_t *tallies, uint64_t name);

/*
 * Writes the indexes in "tally" of the "max" that have counted most, in that
 * order.  Returns how many there are, without those whose counts are zero.
 */
size_t sg_domain_tallies_busiest(const sg_domain_tallies_t *tallies,
                                 size_t *index, size_t max);

/*
 * Sets a tally's counts to zero.  Its domain keeps its place as if it still had
 * them, until sg_domain_tallies_age() is called.
 */
void sg_domain_tally_reset(sg_domain_tally_t *tally);
void sg_domain_tallies_age(sg_domain_tallies_t *tallies);

/* Adds "REQUESTS BLOCKED FAILED", and " ID REQUESTS" for each workspace. */
void sg_domain_tally_write(const sg_domain_tally_t *tally, sg_buffer_t *text);

#endif
