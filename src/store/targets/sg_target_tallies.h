/*
 * How often each target is scraped, by whom, and with what outcome.
 *
 * A window lasts ten minutes, and one begins every five.  So a scrape counts in
 * two, and the older of those is read.
 *
 * Scrapes are counted in the node's shared memory.  With Redis, each tick moves
 * a few of the highest tallies there in one call, and the others grow until
 * their turn comes.  So the cost to Redis has a bound, however many requests
 * and domains there are.  No limit depends on these tallies.
 */

#ifndef SG_TARGET_TALLIES_H
#define SG_TARGET_TALLIES_H

#include "core/shm/sg_domain_tallies.h"
#include "store/sg_store_call.h"


/* This sets the count's "domain_name". */
void sg_target_tallies_add(sg_domain_count_t *count);

/* Moves all of the node's tallies to Redis, or only a few. */
void sg_target_tallies_flush(bool all);

/* When the window that is to be read began, in seconds since 1970. */
time_t sg_target_tallies_since(void);

/* The result has each domain of that window and its requests, in no order. */
ngx_int_t sg_target_tallies_rank(sg_store_call_t *call, time_t since);

/*
 * The result has the tally of each of the domains, as sg_domain_tally_write()
 * gives it, or an empty text.  There must be at least one.
 */
ngx_int_t sg_target_tallies_read(sg_store_call_t *call, time_t since,
                                 json_t *domains);

#endif
