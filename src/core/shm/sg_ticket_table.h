/*
 * The egress tickets of a node's running scrapes, with what each has used.  The
 * caller does the locking.
 *
 * A ticket is random, so its first digits choose a slot, and it lies in that
 * one or in one of the next few.  A slot is taken while it has an owner, which
 * is stored last.  So a worker that is killed leaves nothing to repair but its
 * own slots.  The owners lie apart from the records, which keeps a search for
 * those of dead workers short.
 */

#ifndef SG_TICKET_TABLE_H
#define SG_TICKET_TABLE_H

#include "core/base/sg_address.h"
#include "core/limits/sg_egress_code.h"


#define SG_TICKET_USER_LEN     16
#define SG_TICKET_PASSWORD_LEN 32
#define SG_TICKET_LEN          (SG_TICKET_USER_LEN + 1 + SG_TICKET_PASSWORD_LEN)

#define SG_TICKET_SLOTS       32768
#define SG_TICKET_CONNECTIONS 256


/* "USER:PASSWORD", both in hexadecimal. */
typedef struct {
    uint8_t text[SG_TICKET_LEN];
} sg_egress_ticket_t;

typedef struct {
    uint64_t limit;   /* bytes in each direction; 0: none */
    bool     dry_run; /* bytes past the limit are only noted */
    bool     over;    /* a byte past the limit has come */
    uint64_t bytes[SG_DIRECTIONS];
} sg_byte_budget_t;

typedef struct {
    sg_byte_budget_t budget;
    uint32_t         refusals;
    bool throttled; /* the proxy has answered 429 or 503, as a target might */
} sg_egress_use_t;

typedef struct {
    sg_egress_ticket_t ticket;
    bool               has_client;
    uint16_t           connections;
    sg_network_t       client; /* the first */
    sg_egress_use_t    use;
} sg_ticket_record_t;

/* Starts as all zeroes. */
typedef struct {
    int32_t            owner[SG_TICKET_SLOTS]; /* a pid; 0: the slot is free */
    sg_ticket_record_t record[SG_TICKET_SLOTS];
} sg_ticket_table_t;


#define sg_ticket_user(ticket) sg_str((ticket)->text, SG_TICKET_USER_LEN)

#define sg_ticket_password(ticket)                                             \
    sg_str((ticket)->text + SG_TICKET_USER_LEN + 1, SG_TICKET_PASSWORD_LEN)

#define sg_byte_budget_is_spent(budget) ((budget)->over && !(budget)->dry_run)


/* False if the text does not have the form of a ticket. */
bool sg_ticket_parse(sg_str_t text, sg_egress_ticket_t *ticket);

/* Counts n bytes, and returns how many of them may be passed on. */
size_t sg_byte_budget_take(sg_byte_budget_t *budget, sg_direction_e direction,
                           size_t n);

/* Both return NULL: the first if there is no room, the second if not found. */
sg_ticket_record_t *sg_ticket_table_add(sg_ticket_table_t        *table,
                                        const sg_egress_ticket_t *ticket,
                                        int32_t                   owner);
sg_ticket_record_t *sg_ticket_table_find(sg_ticket_table_t        *table,
                                         const sg_egress_ticket_t *ticket);

void sg_ticket_table_remove(sg_ticket_table_t  *table,
                            sg_ticket_record_t *record);

/*
 * Counts one more connection, or says why the client may not have it.
 * "allowed" is how many the proxy has room for.
 *
 * A browser may show its proxy credentials to a site that asks for a login.  So
 * a ticket is invalid from a public address, unless that was the first to use
 * it.
 */
sg_egress_code_e sg_ticket_add_connection(sg_ticket_record_t *record,
                                          const sg_address_t *client,
                                          unsigned            allowed);

#endif
