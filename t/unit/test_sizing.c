/*
 * The sizing of five minutes of simulated traffic, in steps of a millisecond.
 */

#include "unit.h"

#include "core/limits/sg_sizing.h"


#define START  UINT64_C(1000000)
#define WINDOW 299000
#define MOST   4096


typedef struct {
    int  slots;
    int  ms;    /* of a scrape */
    bool queue; /* or else a request without a slot is refused */

    int  per_second; /* until "stop", which is 0 for no end */
    int  stop;
    bool random;

    int  burst; /* requests at "burst_at" */
    int  burst_at;
    bool loop; /* every answer is followed by a new request */
} load_t;

typedef struct {
    load_t     load;
    sg_tally_t tally;
    int64_t    growth[SG_INTERVALS];
    int        now;

    /* Both are rings, oldest first. */
    struct {
        int ends;
        int waited;
        int in_use;
    } scrape[MOST];
    int arrived[MOST];
    int begun, ended, joined, served;
} world_t;


static void
begin(world_t *w, int waited, bool hindered)
{
    int i = w->begun++ % MOST;

    w->scrape[i].ends = w->now + w->load.ms;
    w->scrape[i].waited = waited;
    w->scrape[i].in_use = hindered ? 0 : w->begun - w->ended;
}


static void
arrive(world_t *w)
{
    sg_tally_merge(&w->tally, SG_TALLY_SINCE, START + w->now);

    if (w->begun - w->ended < w->load.slots) {
        begin(w, 0, false);
        return;
    }

    w->tally.count[SG_TALLY_HINDERED]++;
    w->tally.count[SG_TALLY_HINDERED_SLOTS] += w->load.slots;
    w->growth[w->now / SG_INTERVAL_MS]++;

    if (w->load.queue && w->joined - w->served < 200) {
        w->arrived[w->joined++ % MOST] = w->now;

    } else {
        w->tally.count[SG_TALLY_OVER_CONCURRENCY]++;
    }
}


static void
end(world_t *w)
{
    int         i = w->ended++ % MOST;
    sg_counts_t counts = { 0 };

    sg_counts_add_scrape(&counts, w->load.ms);
    sg_counts_add_queue(&counts, w->scrape[i].waited);
    sg_counts_add_in_use(&counts, w->scrape[i].in_use);

    for (size_t n = 0; n < counts.n; n++) {
        sg_tally_merge(&w->tally, counts.number[n], counts.count[n]);
    }

    if (w->served < w->joined) {
        w->growth[w->now / SG_INTERVAL_MS]--;
        begin(w, w->now - w->arrived[w->served++ % MOST], true);
    }

    if (w->load.loop) {
        arrive(w);
    }
}


static bool
is_due(const load_t *load, int now)
{
    if (load->per_second == 0 || (load->stop && now >= load->stop)) {
        return false;
    }

    return load->random ? unit_random(1000) < (uint64_t) load->per_second
                        : now % (1000 / load->per_second) == 0;
}


static sg_sizing_t
simulate(load_t load)
{
    static world_t w;

    memset(&w, 0, sizeof(w));
    w.load = load;

    for (; w.now < WINDOW; w.now++) {
        while (w.ended < w.begun && w.scrape[w.ended % MOST].ends <= w.now) {
            end(&w);
        }

        if (is_due(&load, w.now)) {
            arrive(&w);
        }

        /* A burst takes a millisecond for each request. */

        if (w.now >= load.burst_at && w.now < load.burst_at + load.burst) {
            arrive(&w);
        }
    }

    return sg_sizing(&(sg_sizing_input_t){ .tally = &w.tally,
                                           .growth = w.growth,
                                           .limit = load.slots,
                                           .in_flight = w.begun - w.ended,
                                           .waiting = w.joined - w.served,
                                           .now = START + WINDOW });
}


#define needed(...) (uint64_t) simulate((load_t){ __VA_ARGS__ }).slots_needed


TEST(fifty_slots_at_five_seconds_give_ten_a_second)
{
    sg_sizing_t s = simulate(
        (load_t){ .slots = 50, .ms = 5000, .per_second = 2 });

    assert_float_equal(s.max_rate, 10, 0);
    assert_float_equal(s.per_second, 2, 0.001);
    assert_float_equal(s.slots_needed, 10, 0);
}


TEST(steady_arrivals_need_their_rate_times_their_time)
{
    for (int queue = 0; queue < 2; queue++) {
        load_t load = { .slots = 5,
                        .ms = 1000,
                        .queue = queue,
                        .per_second = 10 };

        assert_float_equal(simulate(load).per_second, 10, 0.01);
        assert_in_range(simulate(load).slots_needed, 10, 11);

        load.stop = 20000;
        assert_in_range(simulate(load).slots_needed, 10, 11);

        assert_in_range(
            needed(.slots = 5, .ms = 20, .queue = queue, .per_second = 1000),
            20, 21);
        assert_in_range(
            needed(.slots = 50, .ms = 30000, .queue = queue, .per_second = 4),
            120, 130);
    }
}


/* With a mean of 10 in flight, one arrival in 20 finds 15 or more before it. */
TEST(random_arrivals_need_room_for_chance_under_any_limit)
{
    for (int slots = 5; slots < 30; slots += 3) {
        for (int queue = 0; queue < 2; queue++) {
            assert_in_range(needed(.slots = slots, .ms = 1000, .queue = queue,
                                   .per_second = 10, .random = true),
                            14, 19);
        }
    }
}


TEST(a_burst_counts_for_the_whole_window_wherever_it_falls)
{
    for (int at = 220; at < 260; at += 6) {
        assert_int_equal(
            needed(.slots = 50, .ms = 1000, .burst = 20, .burst_at = at), 20);
        assert_int_equal(
            needed(.slots = 5, .ms = 1000, .burst = 20, .burst_at = at), 20);
        assert_int_equal(
            needed(.slots = 5, .ms = 50, .burst = 20, .burst_at = at), 20);
        assert_int_equal(needed(.slots = 5, .ms = 1000, .queue = true,
                                .burst = 20, .burst_at = at),
                         20);
    }
}


TEST(one_burst_in_a_busy_window_is_only_the_peak)
{
    for (int slots = 5; slots <= 50; slots += 45) {
        sg_sizing_t s = simulate((load_t){ .slots = slots,
                                           .ms = 1000,
                                           .per_second = 2,
                                           .burst = 20,
                                           .burst_at = 60100 });

        assert_in_range(s.slots_needed, 2, 3);
        assert_in_range(s.peak_slots, 20, 22);
    }
}


TEST(clients_that_wait_for_their_answers_need_one_slot_each)
{
    assert_int_equal(
        needed(.slots = 4, .ms = 1000, .queue = true, .burst = 6, .loop = true),
        6);
    assert_in_range(needed(.slots = 5, .ms = 1000, .queue = true, .burst = 50,
                           .loop = true),
                    48, 50);

    /* These start a second apart. */

    assert_in_range(needed(.slots = 4, .ms = 1000, .queue = true,
                           .per_second = 1, .stop = 10000, .loop = true),
                    9, 10);
}
