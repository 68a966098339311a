/*
 * A task lease is the time for which this runner has a task.  The code for the
 * task's kind does the work, and tells the gate through reports how far it is.
 * Whatever it has not reported may be done again under the next lease.
 *
 * sg_heartbeat.c keeps all leases alive, whatever their tasks are doing.  It
 * may send a report at any moment, so "state" must always be fit to be stored.
 *
 * A lease that has not been confirmed for its TTL is in doubt: another runner
 * may have the task.  A report settles that.  Meanwhile work that is under way
 * goes on, so that a short outage of the gate wastes none.
 */

#ifndef SG_TASK_LEASE_H
#define SG_TASK_LEASE_H

#include "jobs/sg_task.h"
#include "runner/task/sg_gate_call.h"
#include "runner/task/sg_runner_state.h"


typedef struct sg_task_lease_s sg_task_lease_t;

/*
 * The handlers get a zeroed struct of "size" bytes, whose first member is the
 * sg_task_lease_t.
 */
typedef struct {
    const char *name;
    size_t      size;

    /* The task must in the end call sg_task_lease_again() or _end(). */
    sg_handler_pt begin;

    /*
     * Called after each report, and when the lease is lost or should be handed
     * back; but no longer once the task has left it.  May be NULL.
     */
    sg_handler_pt changed;

    /*
     * Frees what the task has, just before the struct is freed.  May be NULL.
     */
    sg_handler_pt close;
} sg_task_kind_t;

struct sg_task_lease_s {
    json_t     *claim; /* as the gate gave it: "task", "batch" and "signing" */
    json_t     *task;
    const char *id;
    const char *workspace;
    json_t     *state; /* the task may change or replace it */

    /* What the gate has said. */
    int64_t slots;
    json_t *waiting; /* NULL, or why a batch must begin no input */
    bool    cancelled;
    bool    yield;
    bool    lost; /* no report will be taken any more */

    /* Whether the gate has the state of the last sg_task_lease_report(). */
    bool reported;

    const sg_task_kind_t *kind;
    sg_list_t             link;
    const char           *entry;     /* in the stream of tasks */
    uint64_t              confirmed; /* when the last call that did was sent */
    const void           *renewal;   /* the call that is renewing it */
    bool                  report_is_due;
    uint64_t              report_sent;
    int                   failed_reports; /* in a row */
    json_t               *outcome;        /* once the task has left it */
    sg_share_t            place;
    sg_gate_call_t        call;
    sg_timer_t            report_timer;
    sg_timer_t            change_timer;
};

typedef struct {
    sg_list_t all; /* oldest first */
    int64_t   count;

    /* Called after a lease has been freed. */
    void (*on_free)(void);
} sg_task_leases_t;


extern sg_task_leases_t sg_task_leases;


/* "asked" is when the request for the claim was sent. */
void sg_task_lease_begin(const sg_task_kind_t *kind, json_t *claim,
                         uint64_t asked);

/* Reports the state, again if need be, until "reported" or "lost" is set. */
void sg_task_lease_report(sg_task_lease_t *lease);

/* Has a report sent within so many ms, for the sake of the gate's answer. */
void sg_task_lease_refresh(sg_task_lease_t *lease, int64_t delay);

/* Sets "lost".  The gate gives the task out again after the lease's TTL. */
void sg_task_lease_lose(sg_task_lease_t *lease, const char *reason);

/* Asks the task to hand its lease back soon. */
void sg_task_lease_yield(sg_task_lease_t *lease);

bool sg_task_lease_is_in_doubt(const sg_task_lease_t *lease);

/* Whether the task should begin nothing new, and leave the lease. */
#define sg_task_lease_is_over(lease) ((lease)->lost || (lease)->yield)

/*
 * With either the task leaves the lease, also a lost one; none of its transfers
 * or disk work may be running.  The first has the task run again after "delay"
 * ms, and the second ends it.  Once that is reported, or the lease is lost,
 * "close" is called.
 */
void sg_task_lease_again(sg_task_lease_t *lease, int64_t delay);
void sg_task_lease_end(sg_task_lease_t *lease, bool ready, int64_t charge);

/* Whether any lease is in doubt. */
bool sg_task_leases_are_in_doubt(void);

/* Sets sg_runner.stopping, and asks all tasks to yield. */
void sg_task_leases_stop(void);

/* Numbers in the state. */
#define sg_state_get(lease, name) sg_task_number((lease)->state, name)
#define sg_state_set(lease, name, n)                                           \
    ((void) json_object_set_new((lease)->state, name, json_integer(n)))
#define sg_state_add(lease, name, n)                                           \
    sg_state_set(lease, name, sg_state_get(lease, name) + (int64_t) (n))

#define sg_task_log(lease, format, ...)                                        \
    sg_say("%s: " format, (lease)->id, __VA_ARGS__)

#endif
