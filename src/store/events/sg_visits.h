/*
 * A visit turns what has happened to a workspace into events:
 *
 *   1. visit.lua compares its credits and history with what has been announced,
 *      and puts the difference into its outbox.  That is one atomic step.
 *   2. tasks.lua adds a task for each event and receiver, unless it exists.
 *   3. The events are removed from the outbox.
 *
 * The outbox and the tasks are in different shards.  A visit that breaks off
 * leaves the events in the outbox, and the next one goes on from there.  So
 * nothing depends on any one visit, nor on a worker's memory: the sweep of
 * sg_event_sweep.h comes to every workspace.  The other visits only make
 * warnings about credits prompt.
 */

#ifndef SG_VISITS_H
#define SG_VISITS_H

#include "store/accounts/sg_directory.h"
#include "store/sg_node.h"


typedef void (*sg_visited_pt)(void);


/* Asks for one more sweep, since visits may have been lost. */
#define sg_visits_note_loss() ((void) (sg_node.zone->visits_lost = 1))


/*
 * Has the workspace visited in a second if the verdict shows a level of credits
 * that may not have been announced.  "excess" is what its scrape has cost
 * beyond the reservation.
 */
void sg_visits_note_verdict(const sg_claim_t   *claim,
                            const sg_verdict_t *verdict, int64_t excess);

/*
 * Has it visited in a second, after the charge or the 402 of a backend's job,
 * which has no verdict.  "refused_cost" is 0 for a charge.
 */
void sg_visits_ask(const sg_workspace_t *workspace, int64_t refused_cost);

/* Begins the visits that are due. */
void sg_visits_run(void);

/*
 * Visits the workspace now, and announces its days from "first_day" on too.
 * "account" holds it, and is NULL for one of the accounts file.  Returns false
 * if the visit could not begin; else "visited" is called later.
 */
bool sg_visit_fully(const sg_workspace_t *workspace, sg_account_t *account,
                    int64_t first_day, sg_visited_pt visited);

#endif
