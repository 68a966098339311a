/*
 * Runs the scheduler against a model of the gate, one ms at a time.  The model
 * lets two inputs, and 100 ms worth of others, wait up to 2 s for a target.
 */

#include "unit.h"

#include <sys/param.h>

#include "runner/loop/sg_memory.h"
#include "runner/sites/sg_sites.h"


#define START     1000000
#define MAX_SLOTS 200
#define MAX_SITES 301
#define MAX_WAIT  2000
#define FAST      0 /* the site with no limit */

typedef struct {
    int64_t interval;
    int64_t concurrency;
    int64_t opens;  /* for the next scrape */
    int64_t rivals; /* how many others' scrapes go before each of the batch's */
    int64_t running;
    int64_t waiting;
    int64_t passed;
} target_t;

typedef struct {
    sg_site_try_t at_site;
    int64_t       index;
    int64_t       sent;
    int64_t       passed; /* 0 while it waits */
    int64_t       ends;
    bool          refused;
    bool          used;
} try_t;

typedef struct {
    sg_sites_t *sites;
    int64_t     now;
    int64_t     scrape_time;
    int64_t     refusals;
    int64_t     done;
    target_t    targets[MAX_SITES];
    try_t       tries[MAX_SLOTS];
    uint16_t    site_of[50000];
    bool        ended[50000];
} model_t;


void *
sg_allocated(void *pointer)
{
    assert_non_null(pointer);

    return pointer;
}


static int64_t
at_once(void *data, int64_t index)
{
    return 0;
}


/* The first "slow" inputs are of "count" sites in a row, and the rest fast. */
static model_t *
model(int64_t slots, int64_t total, int64_t slow, int count, bool subdomains)
{
    char     line[96];
    model_t *m = sg_new(model_t);

    m->sites = sg_sites_create(slots);
    m->now = START;
    m->scrape_time = 50;
    sg_input_index_init(&m->sites->index, total);

    for (int i = 0; i < total; i++) {
        m->site_of[i] = i < slow ? 1 + (int64_t) i * count / slow : FAST;
        (void) snprintf(line, sizeof(line),
                        "{\"url\":\"https:\\/\\/h%d.Site%d.test/%d\"}",
                        subdomains ? i : 0, m->site_of[i], i);
        sg_input_index_add(&m->sites->index, sg_cstr(line));
    }

    for (int i = 1; i <= count; i++) {
        m->targets[i].interval = 1000;
    }

    sg_sites_open(m->sites, at_once, NULL);

    return m;
}


static void
model_free(model_t *m)
{
    sg_sites_free(m->sites);
    free(m);
}


#define target_of(m, try) (&(m)->targets[(m)->site_of[(try)->index]])


static void
end_try(model_t *m, try_t *try)
{
    char              domain[32];
    target_t         *target = target_of(m, try);
    sg_target_reply_t reply = { 0 };

    if (m->site_of[try->index] != FAST) {
        (void) snprintf(domain, sizeof(domain), "site%d.test",
                        m->site_of[try->index]);
        reply = (sg_target_reply_t){
            sg_name_hash(sg_cstr(domain)),
            (double) target->interval,
            target->concurrency,
            try->refused ? 0 : try->passed - try->sent,
            try->refused,
            MAX((target->opens - m->now + 999) / 1000, 1) * 1000,
        };
    }

    sg_sites_end(m->sites, &try->at_site, &reply, m->now);
    try->used = false;

    if (try->refused) {
        m->refusals++;

        if (try->index % 2) {
            sg_sites_put_back(m->sites, try->index, 0);

        } else {
            sg_sites_put_first(m->sites, try->index);
        }

        return;
    }

    assert_false(m->ended[try->index]);
    m->ended[try->index] = true;
    m->done++;
    target->running--;
}


static void
move_try(model_t *m, try_t *try)
{
    target_t *target = target_of(m, try);

    if (try->ends) {
        if (try->ends <= m->now) {
            end_try(m, try);
        }

    } else if (target->opens <= m->now
               && (!target->concurrency
                   || target->running < target->concurrency))
    {
        target->opens = m->now + target->interval * (1 + target->rivals);
        target->waiting--;
        target->running++;
        target->passed++;
        try->passed = m->now;
        try->ends = m->now + m->scrape_time / 2 + unit_random(m->scrape_time);

    } else if (m->now - try->sent >= MAX_WAIT) {
        target->waiting--;
        try->refused = true;
        try->ends = m->now;
    }
}


static void
begin_try(model_t *m, try_t *try)
{
    target_t *target;

    *try = (try_t){ .index = sg_sites_take(m->sites, m->now),
                    .sent = m->now,
                    .used = true };
    sg_sites_begin(m->sites, &try->at_site, try->index, m->now);
    target = target_of(m, try);

    try->refused = target->opens > m->now + MAX_WAIT
                   || (target->interval
                       && target->waiting >= 2 + 100 / target->interval);
    try->ends = try->refused ? m->now + 2 : 0;
    target->waiting += !try->refused;
}


/* The gate serves those that wait in the order in which they came. */
static void
run(model_t *m, int64_t ms)
{
    sg_list_t *link, *next;

    for (int i = 0; i < MAX_SITES; i++) {
        m->targets[i].passed = 0;
    }

    for (int64_t end = m->now + ms; m->now < end; m->now++) {
        for (link = m->sites->tries.next; link != &m->sites->tries; link = next)
        {
            next = link->next;
            move_try(m, sg_container(link, try_t, at_site.link));
        }

        for (int i = 0; i < m->sites->slots; i++) {
            if (!m->tries[i].used) {
                if (sg_sites_next(m->sites, m->now) > m->now) {
                    break;
                }

                begin_try(m, &m->tries[i]);
            }
        }
    }
}


/* In percent of what the slots that the slow sites leave could have done. */
static int64_t
fast_speed(model_t *m, int64_t ms)
{
    int64_t possible = m->sites->slots * ms / (m->scrape_time + 1);

    for (int i = 1; i < MAX_SITES; i++) {
        possible -= m->targets[i].passed;
    }

    return 100 * m->targets[FAST].passed / possible;
}


TEST(a_slow_site_gets_its_rate_and_holds_up_no_other)
{
    static const struct {
        int64_t slots, scrape_time, interval;
        int     sites;
        bool    subdomains;
    } cases[] = {
        { 2, 50, 1000, 1, false },      { 2, 300, 1000, 1, false },
        { 2, 50, 5000, 1, false },      { 2, 10, 100, 1, false },
        { 2, 50, 1000, 10, false },     { 2, 50, 1000, 1, true },
        { 2, 20, 10000, 300, false },   { 200, 500, 1000, 1, false },
        { 200, 300, 1000, 300, false }, { 200, 4000, 50, 1, true },
    };

    for (size_t c = 0; c < sg_countof(cases); c++) {
        model_t *m = model(cases[c].slots, 24000, 9000, cases[c].sites,
                           cases[c].subdomains);

        m->scrape_time = cases[c].scrape_time;

        for (int i = 1; i <= cases[c].sites; i++) {
            m->targets[i].interval = cases[c].interval;
        }

        run(m, 6000);
        run(m, 20000);
        assert_in_range(fast_speed(m, 20000), 88, 105);
        assert_in_range(m->refusals, 0, cases[c].slots + cases[c].sites);

        for (int i = 1; i <= cases[c].sites; i++) {
            assert_true(m->targets[i].passed * cases[c].interval >= 18000);
        }

        model_free(m);
    }
}


TEST(a_site_with_a_concurrency_is_kept_busy_with_no_input_waiting)
{
    model_t *m = model(4, 4000, 2000, 1, false);

    m->targets[1] = (target_t){ .concurrency = 1 };
    run(m, 1000);
    run(m, 10000);

    assert_in_range(m->targets[1].passed, 180, 210);
    assert_in_range(fast_speed(m, 10000), 95, 105);
    assert_int_equal(m->refusals, 0);
    model_free(m);
}


TEST(a_site_in_backoff_is_left_alone_until_it_opens)
{
    model_t *m = model(2, 12000, 2000, 1, true);

    m->targets[1].opens = START + 300000;
    run(m, 200000);

    assert_in_range(fast_speed(m, 200000), 98, 105);

    run(m, 98000);
    assert_int_equal(m->done, 10000);
    assert_in_range(m->refusals, 1, 2);
    assert_int_equal(sg_sites_next(m->sites, m->now) / 1000,
                     START / 1000 + 299);

    run(m, 12000);
    assert_int_equal(m->targets[1].passed, 10);
    model_free(m);
}


TEST(a_contested_site_has_inputs_waiting_but_takes_few_slots)
{
    for (int64_t slots = 1; slots <= 64; slots *= 4) {
        model_t *m = model(slots, 20000, 2000, 1, false);

        m->scrape_time = MAX(50, 10 * slots);
        m->targets[1] = (target_t){ .interval = 100, .rivals = 9 };
        run(m, 40000);
        m->refusals = 0;
        run(m, 60000);

        assert_in_range(fast_speed(m, 60000), 82, 105);
        assert_in_range(m->targets[1].passed, slots >= 16 ? 54 : 5, 61);
        assert_in_range(m->refusals, 0, 90);
        model_free(m);
    }
}


TEST(every_input_is_taken_once_whatever_the_limits)
{
    for (int round = 0; round < 20; round++) {
        int      count = 1 + unit_random(20);
        model_t *m = model(1 + unit_random(30), 300, 200, count, round % 2);

        for (int step = 0; step < 200 && m->done < 300; step++) {
            target_t *target = &m->targets[1 + unit_random(count)];

            target->interval = unit_random(3) * unit_random(200);
            target->concurrency = unit_random(3);
            target->opens = m->now + unit_random(2) * unit_random(4000);
            run(m, 5000);
        }

        assert_int_equal(m->done, 300);
        assert_true(sg_sites_next(m->sites, m->now) == SG_NEVER);
        model_free(m);
    }
}


TEST(a_host_rests_until_the_last_of_its_failed_inputs_is_due)
{
    model_t *m = model(2, 2, 0, 0, false);

    for (int64_t i = 0; i < 2; i++) {
        assert_int_equal(sg_sites_next(m->sites, START), START);
        assert_int_equal(sg_sites_take(m->sites, START), i);
    }

    sg_sites_put_back(m->sites, 1, START + 9000);
    sg_sites_put_back(m->sites, 0, START + 1000);

    assert_int_equal(sg_sites_next(m->sites, START + 8999), START + 9000);
    assert_int_equal(sg_sites_next(m->sites, START + 9000), START + 9000);
    assert_int_equal(sg_sites_take(m->sites, START + 9000), 1);
    model_free(m);
}


/* Each host is searched for along the filled places that follow its own. */
TEST(hosts_that_were_chosen_for_their_hashes_do_not_crowd_the_index)
{
    char             host[32], line[64];
    int64_t          total = 1000, length = 0, longest = 0;
    sg_input_index_t index;

    sg_input_index_init(&index, total);

    for (int i = 0; index.count < total / 2; i++) {
        (void) snprintf(host, sizeof(host), "h%d.test", i);

        if (sg_name_hash(sg_cstr(host)) % (2 * total) < 50) {
            (void) snprintf(line, sizeof(line), "{\"url\":\"https://%s/\"}",
                            host);
            sg_input_index_add(&index, sg_cstr(line));
        }
    }

    for (int64_t i = 0; i < 2 * total; i++) {
        length = index.table[i] ? length + 1 : 0;
        longest = MAX(longest, length);
    }

    assert_in_range(longest, 1, 100);
    sg_input_index_free(&index);
}
