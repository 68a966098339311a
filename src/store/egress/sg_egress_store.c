#include "store/egress/sg_egress_store.h"

#include "store/egress/sg_tickets.h"
#include "store/sg_node.h"
#include "store/targets/sg_overrides.h"


sg_egress_code_e
sg_egress_store_add_connection(const sg_egress_ticket_t *ticket,
                               const sg_address_t *client, unsigned allowed)
{
    sg_egress_code_e    code;
    sg_ticket_record_t *record = sg_ticket_lock(ticket);

    if (record == NULL) {
        return SG_EGRESS_TICKET_INVALID;
    }

    code = sg_ticket_add_connection(record, client, allowed);
    sg_ticket_unlock();

    return code;
}


void
sg_egress_store_remove_connection(const sg_egress_ticket_t *ticket)
{
    sg_ticket_record_t *record = sg_ticket_lock(ticket);

    /* The count is 0 if the ticket has been closed and opened again since. */

    if (record) {
        record->connections -= record->connections > 0;
        sg_ticket_unlock();
    }
}


sg_egress_code_e
sg_egress_store_take(const sg_egress_ticket_t *ticket, sg_direction_e direction,
                     size_t *n)
{
    bool                spent;
    sg_ticket_record_t *record = sg_ticket_lock(ticket);

    if (record == NULL) {
        *n = 0;
        return SG_EGRESS_TICKET_INVALID;
    }

    *n = sg_byte_budget_take(&record->use.budget, direction, *n);
    spent = sg_byte_budget_is_spent(&record->use.budget);

    sg_ticket_unlock();

    return spent ? SG_EGRESS_BYTE_LIMIT_EXCEEDED : SG_EGRESS_PASSED;
}


void
sg_egress_store_note_refusal(const sg_egress_ticket_t *ticket,
                             sg_egress_code_e          code)
{
    unsigned            status = sg_egress_refusal(code)->status;
    bool                throttled = status == 429 || status == 503;
    sg_ticket_record_t *record;

    /* The other codes tell of a fault of the client or of the target. */

    if ((status == 403 || throttled) && (record = sg_ticket_lock(ticket))) {
        record->use.refusals++;
        record->use.throttled |= throttled;
        sg_ticket_unlock();
    }
}


bool
sg_egress_store_denies(const sg_host_t *host)
{
    return sg_node.targets
           && sg_target_of(sg_overrides_rules(), host).limit.deny;
}


void
sg_egress_store_count_bytes(sg_direction_e direction, size_t n)
{
    if (sg_counters) {
        sg_count(egress_bytes[direction], n);
    }
}


void
sg_egress_store_count_connection(sg_egress_code_e code)
{
    if (sg_counters) {
        sg_count(egress_connections[code], 1);
    }
}
