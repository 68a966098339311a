#include "runner/sg_watch.h"

#include <math.h>
#include <time.h>

#include "core/accounts/sg_accounts.h"
#include "core/json/sg_json_text.h"


#define SG_POLL_TIMEOUT 30000 /* ms */
#define SG_SOONEST_POLL 1000
#define SG_LATEST_POLL  10000


static void
sg_watch_note_cost(sg_turn_t *turn, sg_str_t status)
{
    json_t  *cost;
    sg_str_t text, field = sg_cstr(sg_task_text(turn->task, "spec.cost_field"));

    text = field.len ? sg_json_bare(sg_json_at(status, field)) : field;
    cost = json_loadb((const char *) text.data, text.len,
                      JSON_DECODE_ANY | JSON_DECODE_INT_AS_REAL, NULL);

    if (json_is_real(cost) && json_real_value(cost) >= 0) {
        sg_turn_set(turn, "cost",
                    (int64_t) fmin(ceil(json_real_value(cost)),
                                   (double) SG_MAX_BALANCE));
    }

    json_decref(cost);
}


static bool
sg_watch_is_done(sg_turn_t *turn, sg_str_t status)
{
    sg_str_t values = sg_cstr(sg_task_text(turn->task, "spec.values"));
    sg_str_t value = sg_json_bare(
        sg_json_at(status, sg_cstr(sg_task_text(turn->task, "spec.done"))));

    while (value.len && values.len) {
        if (sg_str_eq(sg_str_cut(&values, ','), value)) {
            return true;
        }
    }

    return false;
}


static bool
sg_watch_poll(sg_turn_t *turn)
{
    bool           done = false;
    CURLcode       rc;
    sg_buffer_t    status = { 0 };
    sg_transfer_t *t = &turn->transfer;
    const char    *authorization = sg_task_text(turn->task,
                                                "secret.authorization");

    sg_transfer_begin(t, sg_task_text(turn->task, "spec.url"), SG_POLL_TIMEOUT);
    sg_transfer_set(t, CURLOPT_ACCEPT_ENCODING, "");

    sg_transfer_set(t, CURLOPT_UNIX_SOCKET_PATH,
                    json_string_value(sg_task_get(turn->task, "spec.socket")));

    if (*authorization) {
        sg_transfer_header(t, "Authorization: %s", authorization);
    }

    rc = sg_transfer_run(t, sg_turn_keep, turn);

    if (rc != CURLE_OK) {
        sg_turn_log(turn, "the job's status: %s", curl_easy_strerror(rc));

    } else if (t->status / 100 != 2) {
        sg_turn_log(turn, "the job's status: the backend gave %ld", t->status);

    } else if (!sg_json_compact(sg_view(t->answer), &status)) {
        sg_turn_log(turn, "the job's status: %s", "it is not JSON");

    } else {
        sg_watch_note_cost(turn, sg_view(status));
        done = sg_watch_is_done(turn, sg_view(status));
    }

    sg_buffer_free(&status);

    return done;
}


void
sg_watch_run(sg_turn_t *turn)
{
    bool    done;
    int64_t age, delay;

    /* If it is still new, the backend never said that it had begun. */

    if (turn->cancelled || sg_task_is(turn->task, "status", "new")) {
        sg_turn_end(turn, false, 0);
        return;
    }

    done = sg_watch_poll(turn);
    age = time(NULL) * 1000 - sg_task_number(turn->task, "created");

    if (done || age >= sg_task_number(turn->task, "spec.timeout")) {
        sg_turn_end(turn, done,
                    sg_task_get(turn->state, "cost")
                        ? sg_turn_get(turn, "cost")
                        : sg_task_number(turn->task, "spec.reserved"));
        return;
    }

    delay = SG_SOONEST_POLL + (age > 0 ? age / 20 : 0);

    sg_turn_again(turn, delay < SG_LATEST_POLL ? delay : SG_LATEST_POLL);
}
