/*
 * What a backend's answers say about a job that it runs.  These functions do no
 * I/O and read no clock.
 */

#ifndef SG_JOB_STATUS_H
#define SG_JOB_STATUS_H

#include "jobs/sg_job_poll.h"


/* The default of "grace=", in ms, which also serves a task that has none. */
#define SG_JOB_GRACE 15000

/* Whether that HTTP status means that the backend does not have the job. */
#define sg_job_is_missing(status) ((status) == 404 || (status) == 410)


/*
 * Whether the field of a compact JSON answer has one of the values, which have
 * commas between them.
 */
bool sg_job_answer_has(sg_str_t answer, sg_str_t field, sg_str_t values);

/*
 * Notes in a watch's state what a poll has brought.  "status" is the HTTP
 * status, or 0 for no answer.
 */
void sg_job_note_poll(json_t *watch, json_t *state, long status,
                      sg_job_news_t news);

/*
 * Returns the ms until the watch's next poll, or 0 if the job is to end now.
 */
int64_t sg_job_next_poll(json_t *watch, json_t *state);

/* The last cost that a poll has told, or else what was reserved. */
int64_t sg_job_charge(json_t *watch, json_t *state);

#endif
