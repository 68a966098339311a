/*
 * What events add to a runner's claims and reports.
 */

#ifndef SG_ADMIN_EVENTS_H
#define SG_ADMIN_EVENTS_H

#include "api/sg_api.h"


/* Adds what the configuration says to a claim's lease of an event. */
void sg_admin_event_address(sg_api_t *api, json_t *lease);

/* Whether the report ends a job, and so may make a job.finished. */
bool sg_admin_report_ends_job(sg_api_t *api);

/*
 * Appends the tasks of that event to the arguments of work.lua, so that the job
 * ends if and only if they are added.  False without memory.
 */
bool sg_admin_report_add_event(sg_api_t *api, json_t *args, int64_t charge);

/* Counts and logs the events that a stored report has added or given up. */
void sg_admin_report_count_events(sg_api_t *api);

#endif
