/*
 * Events, and the tasks that have runners post them.  An event has a task for
 * the operator's URL, and one for its workspace's webhook.  Their ids follow
 * from the occurrence, so making them twice adds nothing.
 *
 * The operator's tasks belong to SG_OPERATOR_WORKSPACE, and outlast the
 * deletion of a workspace.  They have neither URL nor secret, which a gate adds
 * at each claim.  So a corrected configuration applies to pending events.
 */

#ifndef SG_EVENTS_H
#define SG_EVENTS_H

#include "store/sg_node.h"
#include "store/sg_store_call.h"


/* Whether anybody is to get the workspace's events. */
#define sg_events_are_wanted(workspace)                                        \
    (sg_node.conf->events.possible                                             \
     && (sg_node.conf->events.url.len || (workspace)->webhook.len))


/*
 * Appends the event's tasks to the arguments of a call that ends in
 * add_events() of event_tasks.lua.  "event" is {"type","name","time","data"},
 * as in visit.lua.  False without memory.
 */
bool sg_events_append(json_t *args, const sg_workspace_t *workspace,
                      json_t *event);

/*
 * The same for the job.finished of a batch or a watch, whose task is as it will
 * be stored.  "charge" is that of a backend's job.
 */
bool sg_events_append_job(json_t *args, const sg_workspace_t *workspace,
                          json_t *job, int64_t charge);

/* Counts and logs the two results of add_events(). */
void sg_events_count(sg_str_t workspace, int64_t added, int64_t dropped);

#endif
