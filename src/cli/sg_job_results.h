/*
 * Waits for a job, and writes its results to --output.
 */

#ifndef SG_JOB_RESULTS_H
#define SG_JOB_RESULTS_H

#include "client/sg_client.h"


/*
 * Opens the output, so that a bad path is found before a job is paid for.  An
 * existing file keeps its content until the results arrive.
 */
sg_exit_e sg_job_open_output(json_t *options, FILE **out);

/*
 * Does so for the job in the option "snapshot".  If "reached" is false, no gate
 * has answered yet, and one that is away is taken for a wrong address.
 */
sg_exit_e sg_job_collect(sg_client_t *client, json_t *options, bool reached,
                         FILE *out);

#endif
