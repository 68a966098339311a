/*
 * Egress tickets as the gate uses them: it opens one when a scrape passes, and
 * closes it when that ends.  sg_egress_store.h has the proxy's side.
 *
 * They are in a zone of their own, which exists only if a route has
 * "scrapegate_egress_via".  Its size is fixed, so that it outlives any reload.
 */

#ifndef SG_TICKETS_H
#define SG_TICKETS_H

#include <ngx_config.h>
#include <ngx_core.h>

#include "core/shm/sg_ticket_table.h"


ngx_shm_zone_t *sg_tickets_add_zone(ngx_conf_t *cf, void *tag);

/* In each worker that has the zone. */
void sg_tickets_init(ngx_shm_zone_t *shm_zone);

/* Makes a new ticket, which is not yet open.  False without random bytes. */
bool sg_ticket_draw(sg_egress_ticket_t *ticket);

/*
 * Opens the ticket, or changes the limit of one that is open.  False if there
 * is no room.
 */
bool sg_ticket_open(const sg_egress_ticket_t *ticket, uint64_t limit,
                    bool dry_run);

/* Both update *use, if the ticket is open. */
void sg_ticket_read(const sg_egress_ticket_t *ticket, sg_egress_use_t *use);
void sg_ticket_close(const sg_egress_ticket_t *ticket, sg_egress_use_t *use);

/* Closes the tickets of workers that have died. */
void sg_tickets_close_orphans(void);

/*
 * Locks the zone and returns the record, if the ticket is open.  Otherwise it
 * returns NULL, and the zone is not locked.
 */
sg_ticket_record_t *sg_ticket_lock(const sg_egress_ticket_t *ticket);
void                sg_ticket_unlock(void);

#endif
