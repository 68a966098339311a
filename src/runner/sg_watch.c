#include "runner/sg_watch.h"

#include "core/json/sg_json_text.h"
#include "jobs/sg_job_status.h"


#define SG_POLL_TIMEOUT 30000 /* ms */


static void
sg_watch_poll(sg_turn_t *turn)
{
    CURLcode       rc;
    sg_str_t       answer = sg_literal("");
    sg_buffer_t    compact = { 0 };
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

    } else if (!sg_json_compact(sg_view(t->answer), &compact)) {
        sg_turn_log(turn, "the job's status: %s", "it is not JSON");

    } else {
        answer = sg_view(compact);
    }

    sg_job_note_poll(turn->task, turn->state, rc == CURLE_OK ? t->status : 0,
                     answer);
    sg_buffer_free(&compact);
}


void
sg_watch_run(sg_turn_t *turn)
{
    int64_t delay;

    /* If it is still new, the backend never said that it had begun. */

    if (turn->cancelled || sg_task_is(turn->task, "status", "new")) {
        sg_turn_end(turn, false, 0);
        return;
    }

    /* The status of a displaced job's id is that of another job. */

    if (!sg_task_flag(turn->task, "displaced")
        && sg_task_get(turn->state, "done_since") == NULL)
    {
        sg_watch_poll(turn);
    }

    delay = sg_job_next_poll(turn->task, turn->state);

    if (delay) {
        sg_turn_again(turn, delay);
        return;
    }

    sg_turn_end(turn, sg_task_get(turn->state, "done_since") != NULL,
                sg_job_charge(turn->task, turn->state));
}
