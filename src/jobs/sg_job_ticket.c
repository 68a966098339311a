#include "jobs/sg_job_ticket.h"

#include <inttypes.h>
#include <openssl/crypto.h>
#include <openssl/hmac.h>
#include <stdio.h>


void
sg_job_ticket_write(const sg_job_ticket_t *ticket, const sg_digest_t *secret,
                    char text[SG_JOB_TICKET_SIZE])
{
    int         len;
    sg_digest_t signature = { 0 };

    sg_digest_hex(&ticket->key, text);

    len = SG_DIGEST_HEX_LEN
          + snprintf(text + SG_DIGEST_HEX_LEN,
                     SG_JOB_TICKET_SIZE - SG_DIGEST_HEX_LEN,
                     ".%" PRIu64 ".%" PRIu64 ".%" PRIu64 ".", ticket->workspace,
                     ticket->input_id, ticket->expires);

    /* If HMAC() fails, the text has no signature, and every gate refuses it. */
    if (HMAC(EVP_sha256(), secret, sizeof(*secret), (uint8_t *) text, len,
             signature.byte, NULL))
    {
        sg_digest_hex(&signature, text + len);
    }
}


static bool
sg_take_number(sg_str_t *rest, uint64_t *number)
{
    return sg_str_take_number(rest, UINT64_MAX, number)
           && sg_str_skip(rest, sg_literal("."));
}


bool
sg_job_ticket_read(sg_str_t text, const sg_digest_t *secret, int64_t now,
                   sg_job_ticket_t *ticket)
{
    char     expected[SG_JOB_TICKET_SIZE];
    sg_str_t rest = text;

    if (!sg_digest_parse(sg_str_cut(&rest, '.'), &ticket->key)
        || !sg_take_number(&rest, &ticket->workspace)
        || !sg_take_number(&rest, &ticket->input_id)
        || !sg_take_number(&rest, &ticket->expires)
        || rest.len != SG_DIGEST_HEX_LEN)
    {
        return false;
    }

    sg_job_ticket_write(ticket, secret, expected);

    return strlen(expected) == text.len
           && CRYPTO_memcmp(expected, text.data, text.len) == 0
           && ticket->expires > (uint64_t) now;
}
