/*
 * Export and import of all that is durable in Redis, in a format of version 1:
 * workspaces with their keys, credits, history and webhook secrets, and bans.
 * docs/admin.md describes it.
 */

#ifndef SG_BACKUP_H
#define SG_BACKUP_H

#include "cli/sg_cli.h"


sg_exit_e sg_run_export(const sg_subcommand_t *sub, json_t *options);
sg_exit_e sg_run_import(const sg_subcommand_t *sub, json_t *options);

#endif
