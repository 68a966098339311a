/*
 * scrapegate key new: adds a key to the accounts file, or else through the API.
 */

#ifndef SG_KEY_NEW_H
#define SG_KEY_NEW_H

#include "cli/sg_cli.h"


sg_exit_e sg_run_key_new(const sg_subcommand_t *sub, json_t *options);

#endif
