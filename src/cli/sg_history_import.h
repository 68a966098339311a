/*
 * Checks and imports the history of an export, in one pass through it for each.
 */

#ifndef SG_HISTORY_IMPORT_H
#define SG_HISTORY_IMPORT_H

#include "cli/sg_history_file.h"
#include "client/sg_client.h"
#include "core/accounts/sg_accounts.h"


typedef struct {
    sg_client_t      *client;
    bool              overwrite;
    json_t           *present; /* the gate's workspaces by id */
    sg_history_file_t file;

    /* What the check has found. */
    json_int_t workspaces;
    bool       kept; /* the export has more than ceilings */

    /* The piece's workspace. */
    char        workspace[SG_ID_MAX + 1];
    sg_reader_t reader;
    sg_error_t  error;
} sg_history_import_t;


sg_exit_e sg_history_import_check(sg_history_import_t *import);
sg_exit_e sg_history_import_all(sg_history_import_t *import);

#endif
