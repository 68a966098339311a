/*
 * Reads the arguments and options of a subcommand.
 */

#ifndef SG_OPTIONS_H
#define SG_OPTIONS_H

#include "cli/sg_cli.h"


/* The options that every subcommand has. */
#define SG_COMMON_OPTIONS "admin token-file ca json?"


sg_exit_e sg_options_read(const sg_subcommand_t *sub, char **argv,
                          json_t *options);

#endif
