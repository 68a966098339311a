/*
 * The sweep visits every workspace whose events are wanted: those of the
 * accounts file, and then those in Redis.  That closes the days and periods of
 * workspaces that are idle, and makes up for any visit that was lost.
 *
 * The first worker of each node asks event_sweep.lua, which lets one of them
 * sweep at a time and keeps its cursor.  It visits one page in each tick, so
 * 200 workspaces a second at most.  A sweep begins after midnight, after a
 * worker has connected to Redis, and after a visit was lost.  Otherwise the
 * pause between two is a second for each workspace, up to an hour.
 */

#ifndef SG_EVENT_SWEEP_H
#define SG_EVENT_SWEEP_H

/* Takes the next step if one is due.  Every worker calls it in each tick. */
void sg_event_sweep_run(void);

#endif
