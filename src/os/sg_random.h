/*
 * New keys, and other names that must be unguessable or unique.
 */

#ifndef SG_RANDOM_H
#define SG_RANDOM_H

#include "core/accounts/sg_credential.h"
#include "core/base/sg_digest.h"


typedef struct {
    char text[sizeof(SG_KEY_PREFIX) + SG_DIGEST_HEX_LEN];
    char sha256[SG_DIGEST_HEX_LEN + 1];
} sg_new_key_t;


/* The id of a key that was given none, from its digest in hexadecimal. */
#define SG_KEY_ID_FORMAT "key-%.12s"

/* Both return false if OpenSSL cannot supply random bytes. */
bool sg_random_hex(char hex[SG_DIGEST_HEX_LEN + 1]);
bool sg_random_key(sg_new_key_t *key);

#endif
