/*
 * Validates where a customer wants results sent.  All of it is untrusted input
 * that ends up in a URL or a header.
 */

#ifndef SG_DESTINATION_H
#define SG_DESTINATION_H

#include "core/base/sg_address.h"
#include "core/json/sg_reader.h"


/* Each validates one field, and accepts its absence. */
bool sg_destination_url(sg_reader_t *reader, json_t *object, const char *field);
bool sg_destination_header(sg_reader_t *reader, json_t *object,
                           const char *field);

/* Validates the "deliver" object of a request. */
bool sg_destination_check(sg_reader_t *reader, json_t *deliver);

/*
 * Decodes a "whsec_" secret into "key", which may be NULL.  Returns the key's
 * length, or 0 if the secret is invalid.
 */
#define SG_WEBHOOK_KEY_SIZE 66
size_t sg_destination_secret(sg_str_t secret, uint8_t key[SG_WEBHOOK_KEY_SIZE]);

/*
 * Whether a delivery may connect to the address: it must be public, or in the
 * list of CIDRs "allow".
 */
bool sg_destination_allowed(const sg_address_t *address, json_t *allow);

#endif
