#include "runner/sg_turn.h"

#include <openssl/rand.h>
#include <poll.h>

#include "os/sg_clock.h"


#define SG_REPORT_EVERY  500 /* ms */
#define SG_SHORTEST_TURN 2000


int64_t
sg_jitter(int64_t ms)
{
    uint16_t n = 0;

    (void) RAND_bytes((uint8_t *) &n, sizeof(n));

    return ms - ms * n / UINT16_MAX / 2;
}


void
sg_sleep(int64_t ms)
{
    (void) poll(NULL, 0, (int) ms);
}


void
sg_turn_begin(sg_turn_t *turn, json_t *claim, int64_t ttl, uint64_t asked)
{
    json_t *own = json_deep_copy(claim),
           *state = sg_task_get(own, "task.state");

    *turn = (sg_turn_t){
        .crew = turn->crew,
        .gate = turn->gate,
        .claim = own,
        .task = sg_task_get(own, "task"),
        .state = json_is_object(state) ? json_deep_copy(state) : json_object(),
        .ttl = ttl,
        .began = asked,
        .reported = asked,
        .confirmed = asked,
        .cancelled = sg_task_flag(claim, "task.cancelled"),
    };

    turn->gate.subject = sg_task_text(turn->task, "id");
    sg_client_set_timeout(&turn->gate, ttl);
}


void
sg_turn_forget(sg_turn_t *turn)
{
    sg_transfer_close(&turn->transfer);
    json_decref(turn->state);
    json_decref(turn->claim);
    turn->gate.subject = NULL;
}


/* The outcome, which may be NULL, is more fields of the report. */
static bool
sg_turn_tell(sg_turn_t *turn, json_t *outcome)
{
    char      path[SG_PATH_SIZE];
    json_t   *answer = NULL, *body;
    sg_exit_e code = SG_EXIT_FAILED;

    (void) snprintf(path, sizeof(path), "work/%s", turn->gate.subject);

    body = json_pack("{sO sO}", "turn", sg_task_get(turn->task, "turn"),
                     "state", turn->state);
    turn->reported = sg_now();

    if (!turn->lost && body
        && (outcome == NULL || json_object_update(body, outcome) == 0))
    {
        code = sg_client_call(&turn->gate, "PUT", path, body, &answer);
    }

    if (code == SG_EXIT_OK) {
        turn->confirmed = turn->reported;
        turn->slots = sg_task_number(answer, "slots");
        turn->cancelled = sg_task_flag(answer, "cancelled");
        turn->yield = sg_task_flag(answer, "yield");

    } else {
        turn->lost |= code == SG_EXIT_CONFLICT
                      || sg_now() - turn->confirmed > turn->ttl;
    }

    json_decref(answer);
    json_decref(body);

    return code == SG_EXIT_OK;
}


bool
sg_turn_report(sg_turn_t *turn)
{
    return sg_turn_tell(turn, NULL);
}


bool
sg_turn_report_is_due(const sg_turn_t *turn)
{
    uint64_t silence = sg_now() - turn->reported;

    return silence >= SG_REPORT_EVERY || silence >= turn->ttl / 4;
}


bool
sg_turn_keep(void *data)
{
    sg_turn_t *turn = data;

    if (sg_turn_report_is_due(turn)) {
        (void) sg_turn_report(turn);
    }

    return !turn->lost;
}


bool
sg_turn_is_up(const sg_turn_t *turn)
{
    return turn->lost || turn->yield || turn->crew->stopping
           || (turn->crew->full && sg_now() - turn->began > SG_SHORTEST_TURN);
}


/* Takes over the outcome. */
static void
sg_turn_leave(sg_turn_t *turn, json_t *outcome)
{
    while (outcome && !sg_turn_tell(turn, outcome) && !turn->lost) {
        sg_sleep(sg_jitter(SG_REPORT_EVERY));
    }

    json_decref(outcome);
}


void
sg_turn_again(sg_turn_t *turn, int64_t delay)
{
    sg_turn_leave(turn, json_pack("{sI}", "again_ms", (json_int_t) delay));
}


void
sg_turn_end(sg_turn_t *turn, bool ready, int64_t charge)
{
    sg_turn_leave(turn, json_pack("{ss sI}", "end", ready ? "ready" : "failed",
                                  "charge", (json_int_t) charge));
}
