/*
 * Subcommands that are one call of the admin API, or one list.
 */

#ifndef SG_REMOTE_RUN_H
#define SG_REMOTE_RUN_H

#include "cli/sg_cli.h"


sg_exit_e sg_run_call(const sg_subcommand_t *sub, json_t *options);

/* Prints the first page of a list, with the options as its query. */
sg_exit_e sg_run_first_page(const sg_subcommand_t *sub, json_t *options);

/* Prints the status and a table of the problems, unless JSON is asked for. */
sg_exit_e sg_run_status(const sg_subcommand_t *sub, json_t *options);

/* Prints nothing but the key, unless JSON is asked for. */
sg_exit_e sg_run_key(const sg_subcommand_t *sub, json_t *options);

/*
 * Adds credits.  Without --idempotency-key it makes one up, so that a call
 * whose outcome is unknown can be repeated safely.
 */
sg_exit_e sg_run_top_up(const sg_subcommand_t *sub, json_t *options);

#endif
