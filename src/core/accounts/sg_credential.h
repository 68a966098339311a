/*
 * Finds an API key in the value of a header, and hides it in log lines.
 */

#ifndef SG_CREDENTIAL_H
#define SG_CREDENTIAL_H

#include "core/base/sg_str.h"


/* What new keys start with.  Imported keys may have any form. */
#define SG_KEY_PREFIX "sk_"

#define SG_TOKEN_RULE                                                          \
    "a token has 32 or more printable ASCII characters, and no spaces"


/*
 * Whether the text follows SG_TOKEN_RULE, as a token for the admin API or the
 * metrics must.
 */
bool sg_credential_is_token(sg_str_t text);

/* The token of "Authorization: SCHEME token"; empty under another scheme. */
sg_str_t sg_credential_token(sg_str_t authorization, sg_str_t scheme);

/*
 * The key in a decoded "user:password".  It is the user, unless that is empty
 * or only the password looks like a key.
 */
sg_str_t sg_credential_basic(sg_str_t decoded);

/*
 * The key in a list of WebSocket subprotocols: the first that looks like a
 * key, or else the last if "guess" is set.  Empty when there is none.
 */
sg_str_t sg_credential_subprotocol(sg_str_t list, bool guess);

/*
 * Copies a comma-separated list into buf without the elements that equal the
 * key. buf must be as long as the list.
 */
sg_str_t sg_credential_list_without(sg_str_t list, sg_str_t key, uint8_t *buf);

/* Overwrites the value wherever a log line quotes that header. */
void sg_credential_mask(uint8_t *line, size_t len, sg_str_t header);

#endif
