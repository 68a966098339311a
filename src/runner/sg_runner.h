/*
 * "scrapegate runner": asks a gate for turns, and gives each a thread.
 */

#ifndef SG_RUNNER_H
#define SG_RUNNER_H

#include "cli/sg_cli.h"


sg_exit_e sg_run_runner(const sg_subcommand_t *sub, json_t *options);

#endif
