#include "core/base/sg_digest.h"

/*
 * The deprecated functions are used because EVP allocates for every digest, and
 * every request needs one.
 */
#define OPENSSL_SUPPRESS_DEPRECATED

#include <openssl/crypto.h>
#include <openssl/sha.h>
#include <string.h>


sg_digest_t
sg_digest(sg_str_t text)
{
    SHA256_CTX  ctx;
    sg_digest_t digest;

    SHA256_Init(&ctx);
    SHA256_Update(&ctx, text.data, text.len);
    SHA256_Final(digest.byte, &ctx);

    return digest;
}


/* On x86-64, OpenSSL compares 16 bytes at once, but other sizes byte by byte. */
bool
sg_digest_eq(const sg_digest_t *a, const sg_digest_t *b)
{
    size_t half = SG_DIGEST_SIZE / 2;

    return (CRYPTO_memcmp(a->byte, b->byte, half)
            | CRYPTO_memcmp(a->byte + half, b->byte + half, half))
           == 0;
}


bool
sg_digest_parse(sg_str_t hex, sg_digest_t *digest)
{
    int    high, low;
    size_t i;

    if (hex.len != 2 * sizeof(digest->byte)) {
        return false;
    }

    for (i = 0; i < SG_DIGEST_SIZE; i++) {
        high = sg_hex_digit(hex.data[2 * i]);
        low = sg_hex_digit(hex.data[2 * i + 1]);

        if (high < 0 || low < 0) {
            return false;
        }

        digest->byte[i] = high << 4 | low;
    }

    return true;
}


void
sg_digest_hex(const sg_digest_t *digest, char hex[SG_DIGEST_HEX_LEN + 1])
{
    size_t i;

    for (i = 0; i < SG_DIGEST_SIZE; i++) {
        *hex++ = "0123456789abcdef"[digest->byte[i] >> 4];
        *hex++ = "0123456789abcdef"[digest->byte[i] & 0xf];
    }

    *hex = '\0';
}


uint64_t
sg_fingerprint(uint64_t parent, sg_str_t name)
{
    uint64_t    fingerprint;
    SHA256_CTX  ctx;
    sg_digest_t digest;

    SHA256_Init(&ctx);
    SHA256_Update(&ctx, &parent, sizeof(parent));
    SHA256_Update(&ctx, name.data, name.len);
    SHA256_Final(digest.byte, &ctx);

    memcpy(&fingerprint, digest.byte, sizeof(fingerprint));

    return fingerprint;
}
