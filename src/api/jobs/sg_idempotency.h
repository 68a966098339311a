/*
 * The Idempotency-Key of a request that makes a batch.  jobs/sg_receipt.h says
 * how a key is remembered.
 */

#ifndef SG_IDEMPOTENCY_H
#define SG_IDEMPOTENCY_H

#include <openssl/evp.h>

#include "api/sg_api.h"
#include "jobs/sg_receipt.h"


typedef struct {
    char         key[SG_MAX_RECEIPT_KEY + 1]; /* "" if there is none */
    char         request[SG_RECEIPT_HASH_LEN + 1];
    sg_receipt_t receipt;
} sg_idempotency_t;


/* Reads the header, and returns what a step does.  A PUT must have one. */
ngx_int_t sg_idempotency_read(sg_api_t *api, sg_idempotency_t *idempotency);

/*
 * Sets "request" from a digest that has had the inputs, from the dataset and
 * the options, and from the body's "deliver", if any.  So it does not depend on
 * the order of the parameters, on the white space of JSON, or on a form's
 * boundary.  Returns false without memory.
 */
bool sg_idempotency_digest(sg_api_t *api, sg_idempotency_t *idempotency,
                           EVP_MD_CTX *inputs, json_t *deliver);

/*
 * For a key that is in use: makes api->id its batch and returns NGX_OK, or
 * refuses a request that is not the same.
 */
ngx_int_t sg_idempotency_repeat(sg_api_t *api, sg_idempotency_t *idempotency);

#endif
