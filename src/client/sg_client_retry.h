/*
 * Paces the repeats of a call while a gate is away or busy: after 0.25 s, then
 * twice as long each time up to 5 s, or after its Retry-After if that is more.
 */

#ifndef SG_CLIENT_RETRY_H
#define SG_CLIENT_RETRY_H

#include "client/sg_client.h"


/* Starts as all zeroes, and is zeroed after a call that succeeds. */
typedef struct {
    uint64_t deadline; /* in ms */
    uint64_t pause;
} sg_client_retry_t;

/*
 * Waits after a quiet call has failed, and prints its reason the first time.
 * Returns false at once if that would end more than five minutes after the
 * first failure.
 */
bool sg_client_retry_wait(sg_client_retry_t *retry, const sg_client_t *client);

#endif
