#include "core/shm/sg_ticket_table.h"

#include <openssl/crypto.h>
#include <stdatomic.h>


/* How many slots a ticket may lie in. */
#define SG_TICKET_PROBES 64


bool
sg_ticket_parse(sg_str_t text, sg_egress_ticket_t *ticket)
{
    size_t i;

    if (text.len != SG_TICKET_LEN || text.data[SG_TICKET_USER_LEN] != ':') {
        return false;
    }

    for (i = 0; i < text.len; i++) {
        if (i != SG_TICKET_USER_LEN && sg_hex_digit(text.data[i]) < 0) {
            return false;
        }
    }

    (void) sg_put(ticket->text, text);

    return true;
}


size_t
sg_byte_budget_take(sg_byte_budget_t *budget, sg_direction_e direction,
                    size_t n)
{
    uint64_t *bytes = &budget->bytes[direction];

    if (sg_byte_budget_is_spent(budget)) {
        return 0;
    }

    if (budget->limit && *bytes + n > budget->limit) {
        budget->over = true;

        /* A redirect to another route may have lowered the limit. */

        if (!budget->dry_run) {
            n = *bytes < budget->limit ? budget->limit - *bytes : 0;
        }
    }

    *bytes += n;

    return n;
}


static size_t
sg_ticket_first_slot(const sg_egress_ticket_t *ticket)
{
    size_t i, number = 0;

    for (i = 0; i < 4; i++) {
        number = 16 * number + sg_hex_digit(ticket->text[i]);
    }

    return number;
}


sg_ticket_record_t *
sg_ticket_table_add(sg_ticket_table_t *table, const sg_egress_ticket_t *ticket,
                    int32_t owner)
{
    size_t i, slot, first = sg_ticket_first_slot(ticket);

    for (i = 0; i < SG_TICKET_PROBES; i++) {
        slot = (first + i) % SG_TICKET_SLOTS;

        if (table->owner[slot] == 0) {
            table->record[slot] = (sg_ticket_record_t){ .ticket = *ticket };
            atomic_signal_fence(memory_order_seq_cst);
            table->owner[slot] = owner;

            return &table->record[slot];
        }
    }

    return NULL;
}


sg_ticket_record_t *
sg_ticket_table_find(sg_ticket_table_t *table, const sg_egress_ticket_t *ticket)
{
    size_t i, slot, first = sg_ticket_first_slot(ticket);

    for (i = 0; i < SG_TICKET_PROBES; i++) {
        slot = (first + i) % SG_TICKET_SLOTS;

        if (table->owner[slot]
            && CRYPTO_memcmp(&table->record[slot].ticket, ticket,
                             sizeof(*ticket))
                   == 0)
        {
            return &table->record[slot];
        }
    }

    return NULL;
}


void
sg_ticket_table_remove(sg_ticket_table_t *table, sg_ticket_record_t *record)
{
    table->owner[record - table->record] = 0;
}


sg_egress_code_e
sg_ticket_add_connection(sg_ticket_record_t *record, const sg_address_t *client,
                         unsigned allowed)
{
    if (!record->has_client) {
        record->client = sg_network_of(client);
        record->has_client = true;
    }

    if (record->client != sg_network_of(client)
        && !sg_address_is_private(client)) {
        return SG_EGRESS_TICKET_INVALID;
    }

    if (sg_byte_budget_is_spent(&record->use.budget)) {
        return SG_EGRESS_BYTE_LIMIT_EXCEEDED;
    }

    if (record->connections == SG_TICKET_CONNECTIONS) {
        return SG_EGRESS_TOO_MANY_CONNECTIONS;
    }

    if (record->connections >= allowed) {
        return SG_EGRESS_PROXY_BUSY;
    }

    record->connections++;

    return SG_EGRESS_PASSED;
}
