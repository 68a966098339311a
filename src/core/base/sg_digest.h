/*
 * SHA-256.  API keys are stored only as their digests, and names in shared
 * memory as fingerprints.
 */

#ifndef SG_DIGEST_H
#define SG_DIGEST_H

#include "core/base/sg_str.h"


#define SG_DIGEST_SIZE    32
#define SG_DIGEST_HEX_LEN 64


typedef struct {
    uint8_t byte[SG_DIGEST_SIZE];
} sg_digest_t;


sg_digest_t sg_digest(sg_str_t text);

bool sg_digest_eq(const sg_digest_t *a, const sg_digest_t *b);

/* 64 hexadecimal digits in either case. */
bool sg_digest_parse(sg_str_t hex, sg_digest_t *digest);

void sg_digest_hex(const sg_digest_t *digest, char hex[SG_DIGEST_HEX_LEN + 1]);

/*
 * Returns 64 bits that identify a name in shared memory, and stay the same over
 * a reload.  "parent" is the fingerprint of what the name belongs to, such as a
 * key's workspace, or 0.
 */
uint64_t sg_fingerprint(uint64_t parent, sg_str_t name);

#endif
