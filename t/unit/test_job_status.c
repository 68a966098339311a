#include "unit.h"

#include "core/accounts/sg_accounts.h"
#include "jobs/sg_job_status.h"


#define HOUR 3600000

/* From that age in ms on, the backend answers so. */
typedef struct {
    int64_t     from;
    long        status;
    const char *answer;
} phase_t;

typedef struct {
    int64_t age;
    int64_t charge;
} ending_t;


/* The answer comes in pieces of random sizes. */
static sg_job_news_t
poll_job(json_t *spec, const char *answer)
{
    size_t        n;
    sg_job_poll_t poll;
    sg_job_news_t news = { .done = false, .cost = -1 };

    sg_job_poll_init(&poll, spec);

    for (; *answer; answer += n) {
        n = 1 + unit_random(strlen(answer));
        sg_job_poll_read(&poll, sg_str(answer, n));
    }

    (void) sg_job_poll_end(&poll, &news);

    return news;
}


/*
 * Watches a job with a timeout of an hour and 100 credits reserved.  The phases
 * end with one whose answer is NULL.
 */
static ending_t
watch_job(const phase_t *phase)
{
    int64_t  delay = 500;
    ending_t end = { 0 };
    json_t  *state = json_object();
    json_t  *watch = json_pack("{si s{si si ss ss ss}}", "created", 0, "spec",
                               "timeout", HOUR, "reserved", 100, "done", "is",
                               "values", "done", "cost_field", "pages");

    while (delay) {
        end.age += delay;

        while (phase[1].answer && phase[1].from <= end.age) {
            phase++;
        }

        json_object_set_new(watch, "since", json_integer(end.age));
        sg_job_note_poll(watch, state, phase->status,
                         poll_job(sg_task_get(watch, "spec"), phase->answer));
        delay = sg_job_next_poll(watch, state);
    }

    end.charge = sg_job_charge(watch, state);

    json_decref(watch);
    json_decref(state);

    return end;
}


TEST(a_forgotten_job_ends_within_30_seconds_at_any_age)
{
    for (int i = 0; i < 200; i++) {
        int64_t  lost = 501 + (int64_t) unit_random(i % 2 ? 20000 : 600000);
        ending_t end = watch_job((phase_t[]){ { 0, 200, "{\"pages\":7}" },
                                              { lost, i % 3 ? 404 : 410, "" },
                                              { 0 } });

        assert_in_range(end.age - lost, 15000, 25000);
        assert_int_equal(end.charge, 7);
    }
}


TEST(a_job_may_be_unknown_for_its_first_seconds)
{
    ending_t end = watch_job(
        (phase_t[]){ { 0, 404, "" },
                     { 14000, 200, "{\"pages\":1}" },
                     { 60000, 200, "{\"is\":\"done\",\"pages\":9}" },
                     { 0 } });

    assert_in_range(end.age, 60000, 70000);
    assert_int_equal(end.charge, 9);
}


TEST(a_backend_that_is_down_has_not_forgotten_its_job)
{
    static const long failures[] = { 0, 401, 429, 500, 502, 503 };

    for (size_t i = 0; i < sg_countof(failures); i++) {
        ending_t end = watch_job((phase_t[]){ { 0, 404, "" },
                                              { 10000, failures[i], "" },
                                              { 60000, 404, "" },
                                              { 70000, failures[i], "" },
                                              { 0 } });

        assert_in_range(end.age, HOUR, HOUR + 10000);
        assert_int_equal(end.charge, 100);
    }
}


TEST(a_poll_reads_only_the_fields_on_its_paths)
{
    static const struct {
        const char *answer;
        bool        done;
        int64_t     cost;
    } cases[] = {
        { "{\"a\": {\"is\": null, \"n\": 2.5}}", true, 3 },
        { "{\"a\":{\"n\":\"7\",\"is\":\"d\\u006fne\"},\"n\":9}", true, 7 },
        { "{\"a\":{\"is\":true,\"n\":1e99}}", true, SG_MAX_BALANCE },
        { "{\"a\":{\"is\":\"done\",\"n\":-1}}", true, -1 },
        { "{\"a\":{\"is\":\"done\",\"n\":1},\"a\":{}}", false, -1 },
        { "{\"a\":{\"is\":[\"done\"],\"n\":{\"n\":1}}}", false, -1 },
        { "{\"a\":[{\"is\":\"done\"}],\"b\":{\"is\":\"done\"}}", false, -1 },
        { "{\"a\":{\"p\":\"\\\",\\\"is\\\":\\\"done\",\"n\":0}}", false, 0 },
        { "{\"a\":\"done\",\"is\":\"done\"}", false, -1 },
        { "{\"a\":{\"is\":\"done\",\"n\":1}", false, -1 },
        { "\"done\"", false, -1 },
        { "{\"a\":{\"is\":\"lost\",\"n\":5}}", true, 0 },
    };

    json_t *spec = json_pack("{ss ss ss ss}", "done", "a.is", "values",
                             "done,null,true,lost", "cost_field", "a.n",
                             "failed", "a.is:lost");

    for (size_t i = 0; i < 20 * sg_countof(cases); i++) {
        size_t        k = i % sg_countof(cases);
        sg_job_news_t news = poll_job(spec, cases[k].answer);

        assert_int_equal(news.done, cases[k].done);
        assert_int_equal(news.cost, cases[k].cost);
    }

    json_decref(spec);
}


TEST(a_job_that_is_done_costs_its_results_that_count)
{
    static const char *results = "{\"r\":[{\"s\":200},{\"s\":429},{\"s\":404}],"
                                 "\"is\":\"done\"}";

    uint8_t             charge_on[SG_STATUSES] = { [200] = 1 };
    sg_outcome_fields_t fields = { 0 };
    json_t *spec = json_pack("{ss ss si}", "done", "is", "values", "done",
                             "reserved", 20);

    assert_true(sg_field_parse(sg_literal("r[].s"), &fields.field[0]));

    json_object_set_new(spec, "outcome", sg_job_outcome_spec(&fields, NULL, 4));
    assert_int_equal(poll_job(spec, results).cost, 10);
    assert_int_equal(poll_job(spec, "{\"r\":[{\"s\":429}]}").cost, -1);
    assert_int_equal(poll_job(spec, "{\"is\":\"done\"}").cost, 20);

    json_object_set_new(spec, "outcome",
                        sg_job_outcome_spec(&fields, charge_on, 4));
    assert_int_equal(poll_job(spec, results).cost, 5);

    json_object_set_new(sg_task_get(spec, "outcome"), "version",
                        json_integer(2));
    assert_int_equal(poll_job(spec, results).cost, -1);

    json_decref(spec);
}
