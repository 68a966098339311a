#include "unit.h"

#include "core/shm/sg_server_table.h"


#define SERVERS 4


/* A request's workspace and site.  Those from DEAD on name a dead site. */
typedef struct {
    uint32_t workspace;
    uint32_t site;
} request_t;

#define DEAD 1000000


static sg_server_table_t table;
static uint64_t          now, sampled;
static size_t            oldest;

/* For each server: the percentage of tries that it fails by itself. */
static unsigned sickness[SERVERS];


static void
begin(void)
{
    size_t i;

    memset(&table, 0, sizeof(table));
    memset(sickness, 0, sizeof(sickness));
    now = sampled = 1000000;
    oldest = 0;

    for (i = 0; i < SERVERS; i++) {
        table.entry[i].len = 1;
    }
}


static void
pass(uint64_t time)
{
    for (now += time; now >= sampled + SG_SAMPLE_INTERVAL;
         sampled += SG_SAMPLE_INTERVAL)
    {
        sg_server_table_sample(&table, oldest);
        oldest = (oldest + 1) % SG_SAMPLES;
    }
}


static void
send_to(size_t server, request_t request)
{
    bool fails = request.site >= DEAD || unit_random(100) < sickness[server];
    sg_server_try_t try = { fails ? SG_SERVER_FAILED : SG_SERVER_WORKED, server,
                            request.workspace, request.site };

    table.entry[server].tries[fails ? SG_TRY_5XX : SG_TRY_2XX]++;
    sg_server_health_note(&table.entry[server].health, &table.sources, &try,
                          now);
}


static sg_server_state_e
state_of(size_t server)
{
    return sg_server_table_judge(&table, &table.entry[server], oldest, now);
}


static request_t
healthy(void)
{
    return (request_t){ 1 + unit_random(200), 1 + unit_random(5000) };
}


/* 100 requests, each to any server.  Returns how many servers are not well. */
static size_t
one_second(request_t (*next)(void))
{
    size_t i, unwell = 0;

    for (i = 0; i < 100; i++) {
        send_to(unit_random(SERVERS), next());
        pass(10);
    }

    for (i = 0; i < SERVERS; i++) {
        unwell += state_of(i) != SG_SERVER_WELL;
    }

    return unwell;
}


static void
stays_well(int seconds, request_t (*next)(void))
{
    while (seconds--) {
        assert_int_equal(one_second(next), 0);
    }
}


static request_t
half_for_one_dead_site(void)
{
    return unit_random(2) ? healthy()
                          : (request_t){ healthy().workspace, DEAD };
}


static request_t
half_from_one_dead_list(void)
{
    return unit_random(2) ? healthy()
                          : (request_t){ 999, DEAD + unit_random(DEAD) };
}


static request_t
a_few_dead_sites(void)
{
    request_t request = healthy();

    request.site += unit_random(100) < 2 ? DEAD : 0;

    return request;
}


TEST(dead_sites_and_stray_failures_mark_no_server)
{
    begin();
    stays_well(60, healthy);
    stays_well(120, a_few_dead_sites);
    stays_well(120, half_for_one_dead_site);
    stays_well(120, half_from_one_dead_list);
}


TEST(a_busy_server_fails_within_seconds_and_recovers_as_soon)
{
    begin();
    stays_well(120, half_for_one_dead_site);

    sickness[2] = 100;
    (void) one_second(half_for_one_dead_site);

    for (int i = 0; i < 120; i++) {
        assert_int_equal(one_second(half_for_one_dead_site), 1);
        assert_int_equal(state_of(2), SG_SERVER_DOWN);
    }

    sickness[2] = 0;

    for (int i = 0; i < 5; i++) {
        (void) one_second(half_for_one_dead_site);
    }

    stays_well(120, half_for_one_dead_site);
}


TEST(servers_that_all_fail_a_part_of_their_tries_are_all_failing)
{
    begin();
    stays_well(120, healthy);

    for (size_t i = 0; i < SERVERS; i++) {
        sickness[i] = 50;
    }

    for (int i = 0; i < 30; i++) {
        (void) one_second(healthy);
    }

    for (size_t i = 0; i < SERVERS; i++) {
        assert_true(state_of(i) >= SG_SERVER_FAILING);
    }
}


TEST(a_server_with_a_try_in_30_seconds_stays_failing_until_they_end)
{
    begin();
    send_to(0, (request_t){ 1, 1 });
    sickness[0] = 100;

    for (int i = 1; i <= 10; i++) {
        pass(30000);
        assert_int_equal(state_of(0) == SG_SERVER_DOWN, i > 3);
        send_to(0, (request_t){ 1, 1 + i });
    }

    pass(SG_RECENT + SG_SAMPLE_INTERVAL);

    assert_int_equal(state_of(0), SG_SERVER_WELL);
    assert_int_equal(sg_server_counts_since(&table.entry[0], oldest).tries, 0);
}
