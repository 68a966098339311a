/*
 * A turn is the time for which one runner has a task.  It lasts while the runner
 * reports, and whatever it has not reported is done again by the next.
 */

#ifndef SG_TURN_H
#define SG_TURN_H

#include <stdatomic.h>

#include "client/sg_client.h"
#include "core/base/sg_digest.h"
#include "jobs/sg_task.h"
#include "runner/sg_transfer.h"


/* What all turns of a process share. */
typedef struct {
    sg_digest_t secret;   /* signs tickets */
    int64_t     parallel; /* items, over all batches */
    atomic_int  batches;
    atomic_int  hands; /* their threads */
    atomic_bool full;
    atomic_bool stopping;
} sg_crew_t;

typedef struct {
    sg_crew_t    *crew;
    sg_client_t   gate;
    sg_transfer_t transfer;

    json_t *claim; /* as the gate gave it */
    json_t *task;
    json_t *state; /* what is reported */

    uint64_t ttl;
    uint64_t began;
    uint64_t reported;
    uint64_t confirmed;

    int64_t slots;
    bool    cancelled;
    bool    yield;
    bool    lost;
} sg_turn_t;

/* "asked" is when the claim was asked for. */
void sg_turn_begin(sg_turn_t *turn, json_t *claim, int64_t ttl, uint64_t asked);
void sg_turn_forget(sg_turn_t *turn);

/* Whether the gate has taken the state. */
bool sg_turn_report(sg_turn_t *turn);
bool sg_turn_report_is_due(const sg_turn_t *turn);

/* Reports if that is due.  False once the turn is lost.  An sg_goes_on_pt. */
bool sg_turn_keep(void *turn);

/* Whether it should end at the next good moment. */
bool sg_turn_is_up(const sg_turn_t *turn);

/* Both end the turn; the second ends the task too. */
void sg_turn_again(sg_turn_t *turn, int64_t delay);
void sg_turn_end(sg_turn_t *turn, bool ready, int64_t charge);

/* Of the state. */
#define sg_turn_get(turn, name) sg_task_number((turn)->state, name)
#define sg_turn_set(turn, name, n)                                             \
    ((void) json_object_set_new((turn)->state, name, json_integer(n)))
#define sg_turn_add(turn, name, n)                                             \
    sg_turn_set(turn, name, sg_turn_get(turn, name) + (int64_t) (n))

#define sg_turn_log(turn, format, ...)                                         \
    ((void) sg_fail(SG_EXIT_FAILED, "%s: " format, (turn)->gate.subject,       \
                    __VA_ARGS__))

/* From half of the time up to all of it. */
int64_t sg_jitter(int64_t ms);
void    sg_sleep(int64_t ms);

#endif
