/*
 * The subcommands that list a history.  They print each page as it comes, so a
 * list of any length takes the memory of one page.
 */

#ifndef SG_HISTORY_RUN_H
#define SG_HISTORY_RUN_H

#include "cli/sg_cli.h"


/* Lists the daily sums, unless it is given nothing but a workspace. */
sg_exit_e sg_run_usage(const sg_subcommand_t *sub, json_t *options);

/* Lists what the subcommand's path has, with its options as the query. */
sg_exit_e sg_run_rows(const sg_subcommand_t *sub, json_t *options);

#endif
