#include "unit.h"

#include "core/base/sg_digest.h"
#include "core/inspect/sg_override.h"
#include "core/inspect/sg_target_list.h"
#include "core/shm/sg_domain_tallies.h"


static sg_domain_tallies_t tallies;


static void
scrape(const char *format, uint64_t n, uint64_t workspace)
{
    char     domain[32], id[32];
    sg_str_t name = sg_str(domain, snprintf(domain, 32, format, (int) n));

    sg_domain_tallies_add(
        &tallies,
        &(sg_domain_count_t){
            .domain_name = sg_fingerprint(0, name),
            .domain = name,
            .requests = 1,
            .workspace_name = workspace + 1,
            .workspace = sg_str(id, snprintf(id, 32, "w%d", (int) workspace)),
        });
}


static const sg_domain_tally_t *
tally_of(const char *domain)
{
    const sg_domain_tally_t *tally;

    tally = sg_domain_tallies_find(&tallies,
                                   sg_fingerprint(0, sg_cstr(domain)));
    assert_non_null(tally);
    assert_string_equal(tally->domain, domain);

    return tally;
}


TEST(a_flood_of_domains_removes_none_that_was_or_becomes_busy)
{
    char   domain[32];
    size_t first;

    sg_domain_tallies_clear(&tallies);

    for (int i = 0; i < 300; i++) {
        scrape("early%d", i % 100, 0);
    }

    for (int i = 0; i < 200000; i++) {
        scrape("once%d", i, 0);

        if (i >= 100000 && i % 250 == 0) {
            scrape("late%d", 0, 0);
        }
    }

    for (int i = 0; i < 100; i++) {
        (void) snprintf(domain, sizeof(domain), "early%d", i);
        assert_int_equal(tally_of(domain)->requests, 3);
    }

    assert_int_equal(sg_domain_tallies_busiest(&tallies, &first, 1), 1);
    assert_string_equal(tallies.tally[first].domain, "late0");
    assert_int_equal(tallies.tally[first].requests, 400);
}


TEST(a_domain_that_was_flushed_keeps_its_place_until_it_is_aged)
{
    size_t first;

    sg_domain_tallies_clear(&tallies);

    for (int i = 0; i < 5; i++) {
        scrape("busy%d", 0, 0);
    }

    assert_int_equal(sg_domain_tallies_busiest(&tallies, &first, 1), 1);
    sg_domain_tally_reset(&tallies.tally[first]);
    assert_int_equal(sg_domain_tallies_busiest(&tallies, &first, 1), 0);

    for (int i = 0; i < 20000; i++) {
        scrape("once%d", i, 0);
    }

    assert_int_equal(tally_of("busy0")->requests, 0);
    sg_domain_tallies_age(&tallies);

    for (int i = 0; i < 20000; i++) {
        scrape("again%d", i, 0);
    }

    assert_null(sg_domain_tallies_find(&tallies,
                                       sg_fingerprint(0, sg_literal("busy0"))));
}


TEST(a_workspace_that_comes_late_to_a_crowded_domain_is_counted)
{
    sg_buffer_t text = { 0 };

    sg_domain_tallies_clear(&tallies);

    for (int i = 0; i < 16 * 500; i++) {
        scrape("site%d", 0, i % 16);
    }

    for (int i = 0; i < 20000; i++) {
        scrape("site%d", 0, i % 4 ? 100 + unit_random(5000) : 77);
    }

    sg_domain_tally_write(tally_of("site0"), &text);

    assert_memory_equal(text.data, "28000 0 0 ", 10);
    assert_non_null(strstr(unit_text(sg_view(text)), " w77 5000"));

    sg_buffer_free(&text);
}


TEST(targets_are_sorted_and_their_urls_added_up)
{
    static sg_target_list_t list;

    char   domain[8];
    size_t urls[SG_TARGETS_MAX] = { 0 };

    for (int i = 0; i < 5000; i++) {
        int n = (int) unit_random(SG_TARGETS_MAX);

        (void) snprintf(domain, sizeof(domain), "s%02d", n);
        sg_target_list_add(&list, &(sg_target_t){ sg_cstr(domain), 1 });
        urls[n]++;
    }

    for (int n = 0; n < SG_TARGETS_MAX; n++) {
        (void) snprintf(domain, sizeof(domain), "s%02d", n);
        assert_text(list.target[n].domain, domain);
        assert_int_equal(list.target[n].urls, urls[n]);
    }

    assert_false(list.overflowed);
    sg_target_list_add(&list, &(sg_target_t){ sg_literal("more"), 1 });
    assert_true(list.overflowed);
}


TEST(the_longest_override_has_room_and_is_read_back)
{
    char              name[SG_HOST_MAX], buf[SG_OVERRIDE_SIZE];
    sg_target_rule_t  read;
    sg_target_table_t table = { &read };
    sg_target_rule_t  rule = {
         sg_str(memset(name, 'a', sizeof(name)), sizeof(name)),
         { SG_TARGET_MAX_CONCURRENCY, { 1000000000, SG_MAX_TIME - 1 } },
         SG_GIVES_CONCURRENCY | SG_GIVES_RATE | SG_GIVES_DENY,
    };

    sg_override_parse(sg_override_line(&rule, buf), &table);

    assert_int_equal(table.n, 1);
    assert_int_equal(read.gives, rule.gives);
    assert_int_equal(read.limit.rate.length, rule.limit.rate.length);
    assert_true(sg_str_eq(read.domain, rule.domain));
}


TEST(what_a_later_release_adds_to_overrides_is_ignored)
{
    sg_target_rule_t  rule[2];
    sg_target_table_t table = { rule };

    sg_override_parse(
        sg_literal("\na.test {\"new\":1}\nb.test {\"new\":1,\"deny\":true}"),
        &table);

    assert_int_equal(table.n, 1);
    assert_text(rule[0].domain, "b.test");
    assert_true(rule[0].limit.deny);
}
