#include "os/sg_random.h"

#include <openssl/rand.h>
#include <string.h>


bool
sg_random_hex(char hex[SG_DIGEST_HEX_LEN + 1])
{
    sg_digest_t bytes;

    if (RAND_bytes(bytes.byte, sizeof(bytes.byte)) != 1) {
        return false;
    }

    sg_digest_hex(&bytes, hex);

    return true;
}


bool
sg_random_key(sg_new_key_t *key)
{
    sg_digest_t digest;

    memcpy(key->text, SG_KEY_PREFIX, sizeof(SG_KEY_PREFIX));

    if (!sg_random_hex(key->text + sizeof(SG_KEY_PREFIX) - 1)) {
        return false;
    }

    digest = sg_digest(sg_cstr(key->text));
    sg_digest_hex(&digest, key->sha256);

    return true;
}
