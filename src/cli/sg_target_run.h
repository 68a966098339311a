/*
 * The subcommands that name a target.
 */

#ifndef SG_TARGET_RUN_H
#define SG_TARGET_RUN_H

#include "cli/sg_cli.h"


sg_exit_e sg_run_target(const sg_subcommand_t *sub, json_t *options);

#endif
