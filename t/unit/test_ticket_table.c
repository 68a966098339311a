#include "unit.h"

#include "core/shm/sg_ticket_table.h"


static sg_egress_ticket_t
random_ticket(void)
{
    uint8_t            text[SG_TICKET_LEN];
    sg_egress_ticket_t ticket;

    for (size_t i = 0; i < sizeof(text); i++) {
        text[i] = "0123456789abcdef"[unit_random(16)];
    }

    text[SG_TICKET_USER_LEN] = ':';
    assert_true(sg_ticket_parse(sg_str(text, sizeof(text)), &ticket));

    return ticket;
}


static sg_egress_code_e
connect_from(sg_ticket_record_t *record, const char *client)
{
    sg_cidr_t cidr;

    assert_null(sg_cidr_parse(sg_cstr(client), &cidr));

    return sg_ticket_add_connection(record, &cidr.address,
                                    SG_TICKET_CONNECTIONS);
}


TEST(the_table_holds_twenty_thousand_tickets_and_then_refuses)
{
    static sg_egress_ticket_t tickets[SG_TICKET_SLOTS + 1];

    size_t              n = 0;
    sg_ticket_record_t *record;
    sg_ticket_table_t  *table = calloc(1, sizeof(sg_ticket_table_t));

    do {
        tickets[n] = random_ticket();
    } while (sg_ticket_table_add(table, &tickets[n], 1) && ++n);

    assert_in_range(n, 20000, SG_TICKET_SLOTS);

    for (size_t i = 0; i < n; i++) {
        record = sg_ticket_table_find(table, &tickets[i]);
        assert_non_null(record);

        tickets[i].text[SG_TICKET_LEN - 1] ^= 1;
        assert_null(sg_ticket_table_find(table, &tickets[i]));
        tickets[i].text[SG_TICKET_LEN - 1] ^= 1;

        sg_ticket_table_remove(table, record);
        assert_null(sg_ticket_table_find(table, &tickets[i]));
    }

    free(table);
}


TEST(a_site_that_has_learned_a_ticket_cannot_use_it)
{
    sg_ticket_record_t record = { 0 };

    assert_int_equal(connect_from(&record, "192.0.2.1"), SG_EGRESS_PASSED);
    assert_int_equal(connect_from(&record, "198.51.100.1"),
                     SG_EGRESS_TICKET_INVALID);
    assert_int_equal(connect_from(&record, "192.0.2.1"), SG_EGRESS_PASSED);

    /* The scrape may have gone on to another server of the backend. */
    assert_int_equal(connect_from(&record, "10.0.0.7"), SG_EGRESS_PASSED);
    assert_int_equal(record.connections, 3);
}


TEST(a_budget_is_spent_by_the_first_byte_past_it_in_either_direction)
{
    sg_byte_budget_t budget = { .limit = 10 };

    assert_int_equal(sg_byte_budget_take(&budget, SG_DOWNLOAD, 10), 10);
    assert_int_equal(sg_byte_budget_take(&budget, SG_UPLOAD, 7), 7);
    assert_false(budget.over);

    assert_int_equal(sg_byte_budget_take(&budget, SG_UPLOAD, 7), 3);
    assert_true(sg_byte_budget_is_spent(&budget));

    budget = (sg_byte_budget_t){ .limit = 10, .dry_run = true };

    assert_int_equal(sg_byte_budget_take(&budget, SG_DOWNLOAD, 11), 11);
    assert_true(budget.over && !sg_byte_budget_is_spent(&budget));
}
