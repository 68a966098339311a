/*
 * Where a customer wants results sent.  All of it is their input, and ends up in a
 * URL or a header.
 */

#ifndef SG_DESTINATION_H
#define SG_DESTINATION_H

#include "core/base/sg_address.h"
#include "core/json/sg_reader.h"


/* Each passes a field that is absent. */
bool sg_destination_url(sg_reader_t *reader, json_t *object, const char *field);
bool sg_destination_header(sg_reader_t *reader, json_t *object,
                           const char *field);

/* The "deliver" of a request. */
bool sg_destination_check(sg_reader_t *reader, json_t *deliver);

/* The length of the key in a webhook secret, or 0.  "key" may be NULL. */
#define SG_WEBHOOK_KEY_SIZE 66
size_t sg_destination_secret(sg_str_t secret, uint8_t key[SG_WEBHOOK_KEY_SIZE]);

/* Whether a delivery may connect to it.  "allow" is a list of CIDRs. */
bool sg_destination_allowed(const sg_address_t *address, json_t *allow);

#endif
