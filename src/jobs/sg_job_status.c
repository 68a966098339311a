#include "jobs/sg_job_status.h"

#include "core/json/sg_json_text.h"


#define SG_SOONEST_POLL 1000 /* ms */
#define SG_LATEST_POLL  10000

/* When this task lease began.  Like "created", it is on Redis's clock. */
#define sg_watch_now(watch) sg_task_number(watch, "since")


bool
sg_job_answer_has(sg_str_t answer, sg_str_t field, sg_str_t values)
{
    return sg_job_value_is_among(sg_json_bare(sg_json_at(answer, field)),
                                 values);
}


void
sg_job_note_poll(json_t *watch, json_t *state, long status, sg_job_news_t news)
{
    /*
     * Any other outcome starts the count again, so that the time for which a
     * backend is down is never taken for time without the job.
     */

    if (!sg_job_is_missing(status)) {
        (void) json_object_del(state, "missing_since");

    } else if (sg_task_get(state, "missing_since") == NULL) {
        (void) json_object_set_new(state, "missing_since",
                                   json_integer(sg_watch_now(watch)));
    }

    if (news.cost >= 0) {
        (void) json_object_set_new(state, "cost", json_integer(news.cost));
    }

    if (news.done) {
        (void) json_object_set_new(state, "done_since",
                                   json_integer(sg_watch_now(watch)));
    }
}


int64_t
sg_job_next_poll(json_t *watch, json_t *state)
{
    int64_t delay, grace, now = sg_watch_now(watch);
    int64_t age = now - sg_task_number(watch, "created");

    if (age >= sg_task_number(watch, "spec.timeout")) {
        return 0;
    }

    /*
     * A poll can see the end of a cancelled job before the gate has learnt that
     * it never ran.  Such a job ends one poll later, by when the gate knows.
     */

    if (sg_task_get(state, "done_since")) {
        if (sg_task_get(watch, "spec.unstarted")
            && sg_task_number(state, "done_since") == now)
        {
            return SG_SOONEST_POLL;
        }

        return 0;
    }

    if (sg_task_get(state, "missing_since")) {
        grace = sg_task_number(watch, "spec.grace");

        if (now - sg_task_number(state, "missing_since")
            >= (grace ? grace : SG_JOB_GRACE))
        {
            return 0;
        }

        return SG_SOONEST_POLL;
    }

    delay = SG_SOONEST_POLL + (age > 0 ? age / 20 : 0);

    return delay < SG_LATEST_POLL ? delay : SG_LATEST_POLL;
}


int64_t
sg_job_charge(json_t *watch, json_t *state)
{
    if (sg_task_get(state, "cost")) {
        return sg_task_number(state, "cost");
    }

    return sg_task_number(watch, "spec.reserved");
}
