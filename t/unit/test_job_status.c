#include "unit.h"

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
        sg_job_note_poll(watch, state, phase->status, sg_cstr(phase->answer));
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
