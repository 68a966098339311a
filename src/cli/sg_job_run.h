/*
 * The subcommands for customers' jobs.  They need a key, and no token.
 */

#ifndef SG_JOB_RUN_H
#define SG_JOB_RUN_H

#include "cli/sg_cli.h"


/* Submits a list; or resumes or retries a job, if the subcommand has a path. */
sg_exit_e sg_run_job_start(const sg_subcommand_t *sub, json_t *options);

sg_exit_e sg_run_job_list(const sg_subcommand_t *sub, json_t *options);
sg_exit_e sg_run_job_inputs(const sg_subcommand_t *sub, json_t *options);
sg_exit_e sg_run_job_fetch(const sg_subcommand_t *sub, json_t *options);

/* Prints the answer of the subcommand's method and path. */
sg_exit_e sg_run_job_call(const sg_subcommand_t *sub, json_t *options);

#endif
