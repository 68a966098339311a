/*
 * A batch under a task lease, and why it waits or stops.
 */

#ifndef SG_BATCH_STATE_H
#define SG_BATCH_STATE_H

#include "runner/batch/sg_outage.h"
#include "runner/batch/sg_progress.h"
#include "runner/sites/sg_sites.h"
#include "runner/task/sg_task_lease.h"


#define SG_DISK_FULL_CODE   "DISK_FULL"
#define SG_TARGET_BUSY_CODE "TARGET_BUSY"

typedef enum {
    SG_BATCH_OPENING,
    SG_BATCH_ANNOUNCING,
    SG_BATCH_RUNNING,
    SG_BATCH_CLOSING
} sg_batch_phase_e;

/* Scrapes that one thread at a time reads the inputs of, or writes. */
typedef struct {
    sg_list_t      waiting;
    sg_list_t      taken;
    sg_disk_work_t work;
} sg_scrape_queue_t;

/* What belongs to the thread that opens the batch or writes a checkpoint. */
typedef struct {
    sg_disk_work_t work;
    int64_t        number;
    json_t        *task;     /* as it is written */
    sg_segment_t   segment;  /* as that has it */
    uint64_t       synced;   /* bytes of the segment */
    int64_t        unpaid;   /* sg_progress_unpaid_mark() of that */
    int            err;      /* the state cannot be used */
    bool           replaced; /* a later runner has the directory */
} sg_batch_checkpoint_t;

/* The sorting of a batch's inputs by site; see sg_batch_sites.h. */
typedef struct {
    sg_share_t     memory;
    sg_disk_work_t work;
    int            err;
    sg_timer_t     turn; /* at whose end it may have to give the memory up */
} sg_batch_sorting_t;

typedef struct {
    sg_task_lease_t    lease;
    sg_batch_phase_e   phase;
    sg_timer_t         advance; /* set it to have the next step decided */
    sg_progress_t      progress;
    sg_retry_t         retry;
    sg_outage_waiter_t outage_waiter;

    bool    winding_down; /* no input is begun any more */
    int64_t delay;        /* in ms, before the next lease */
    json_t *stopped;
    json_t *waits_for;
    int64_t waiting_since; /* in s since 1970 */
    bool    held_by_gate;  /* it waits because the gate says so */

    sg_share_t        places;
    sg_share_t        memory;
    sg_scrape_queue_t reading;
    sg_list_t         sending;
    sg_scrape_queue_t writing;
    int64_t           slots_taken;   /* by those being read or sent */
    int64_t           new_inputs;    /* that are being read */
    bool              one_at_a_time; /* to see whether credits are left */
    bool              may_be_owed;   /* a charge of an open input may stand */

    sg_sites_t        *sites; /* NULL while inputs go in their order */
    sg_batch_sorting_t sorting;
    int64_t last_answer; /* when the scraper gave one, or the lease began */
    int64_t rests_until; /* the last of those that a target has failed is due */

    sg_batch_checkpoint_t checkpoint;
    uint64_t              news_since;      /* 0 if the checkpoint has all */
    uint64_t              last_news;       /* when that was written */
    int64_t               unpaid_in_state; /* the mark of lease.state */


    sg_spool_t spool;
} sg_batch_t;


#define sg_batch_advance_soon(b) sg_timer_set(&(b)->advance, 0)

/* Says that the next checkpoint and report are to be made. */
void sg_batch_has_news(sg_batch_t *b);

/* Ends the job as failed, once the inputs in flight have ended. */
void sg_batch_stop(sg_batch_t *b, const char *code, const char *message);

/* Shows what the job waits for.  After 24 hours of waiting, it stops. */
void sg_batch_wait(sg_batch_t *b, const char *code, const char *message);
void sg_batch_stop_waiting(sg_batch_t *b);

/* Does nothing while there is other trouble, and is not logged. */
void sg_batch_wait_for_targets(sg_batch_t *b);

/* For how many ms it has been waiting. */
int64_t sg_batch_waited(const sg_batch_t *b);

/* Hands the batch back, to be tried again after a pause. */
void sg_batch_file_failed(sg_batch_t *b, int err);

/*
 * The state has one time for all inputs that rest after their targets have
 * failed.  This has them rest until then, once the progress is loaded.
 */
void sg_batch_load_rest(sg_batch_t *b, json_t *state);

/* Each copies why it waits or has stopped, from or to a state. */
void sg_batch_load_reasons(sg_batch_t *b, json_t *state);
void sg_batch_save_reasons(const sg_batch_t *b, json_t *state);

#endif
