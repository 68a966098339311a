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

/* Whether a path can be appended to the URL. */
#define sg_destination_takes_path(url) (strpbrk(url, "?#") == NULL)

/*
 * Returns a valid "deliver" object as a task's "secret" has it, or NULL.  Its
 * "directory" and "filename.template" are escaped for a URL.
 */
json_t *sg_destination_stored(json_t *deliver);

/* Returns the URL of a stored destination, or "" for Amazon's S3. */
const char *sg_destination_endpoint(json_t *stored);

/*
 * Decodes a "whsec_" secret into "key", which may be NULL.  Returns the key's
 * length, or 0 if the secret is invalid.
 */
#define SG_WEBHOOK_KEY_SIZE 66
size_t sg_destination_secret(sg_str_t secret, uint8_t key[SG_WEBHOOK_KEY_SIZE]);

/* Validates the field "secret", and accepts its absence. */
bool sg_destination_check_secret(sg_reader_t *reader, json_t *object);

/*
 * Whether a delivery may connect to the address: it must be public, or in the
 * list of CIDRs "allow".
 */
bool sg_destination_allowed(const sg_address_t *address, json_t *allow);

#endif
