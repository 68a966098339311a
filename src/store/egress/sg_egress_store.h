/*
 * What the egress proxy asks of the gate's shared memory.  The proxy is another
 * module, and module/exports.map lets it call these functions.  They also work
 * in an nginx that has no gated route: it then knows no ticket, denies no
 * domain and counts nothing.
 */

#ifndef SG_EGRESS_STORE_H
#define SG_EGRESS_STORE_H

#include "core/inspect/sg_host.h"
#include "core/shm/sg_ticket_table.h"


/* If the first passes, the connection must be removed when it ends. */
sg_egress_code_e sg_egress_store_add_connection(
    const sg_egress_ticket_t *ticket, const sg_address_t *client,
    unsigned allowed);
void sg_egress_store_remove_connection(const sg_egress_ticket_t *ticket);

/*
 * Takes *n bytes from the ticket's budget, and lowers *n to those that may be
 * passed on.  Any result but SG_EGRESS_PASSED says why no more may follow.
 */
sg_egress_code_e sg_egress_store_take(const sg_egress_ticket_t *ticket,
                                      sg_direction_e direction, size_t *n);

/* Tells the ticket's scrape that a connection has been refused. */
void sg_egress_store_note_refusal(const sg_egress_ticket_t *ticket,
                                  sg_egress_code_e          code);

/* Whether "scrapegate_target_limit" or an override denies the host. */
bool sg_egress_store_denies(const sg_host_t *host);

/* For the node's metrics. */
void sg_egress_store_count_bytes(sg_direction_e direction, size_t n);
void sg_egress_store_count_connection(sg_egress_code_e code);

#endif
