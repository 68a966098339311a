/*
 * The calls that start a job, with the options for its delivery.
 */

#ifndef SG_JOB_SUBMIT_H
#define SG_JOB_SUBMIT_H

#include "client/sg_client.h"


/* Submits the list.  The caller must release *answer, also after a failure. */
sg_exit_e sg_job_trigger(sg_client_t *client, json_t *options, json_t **answer);

/* The same for a resume or a retry, whose path has the pattern. */
sg_exit_e sg_job_start_again(sg_client_t *client, const char *pattern,
                             json_t *options, json_t **answer);

#endif
