/*
 * The accounts file, version 1.  docs/accounts.md describes the format.
 */

#ifndef SG_ACCOUNTS_FILE_H
#define SG_ACCOUNTS_FILE_H

#include "core/accounts/sg_accounts.h"
#include "core/json/sg_reader.h"


#define SG_ACCOUNTS_MAX_SIZE ((size_t) 128 * 1024 * 1024)
#define SG_ACCOUNTS_MAX_KEYS 500000


/* Both leave the accounts empty when they fail. */
bool sg_accounts_read(sg_accounts_t *accounts, json_t *root, size_t max_keys,
                      sg_error_t *error);
bool sg_accounts_parse(sg_accounts_t *accounts, sg_str_t text,
                       sg_error_t *error);

#endif
