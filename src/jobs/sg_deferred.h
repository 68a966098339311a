/*
 * The inputs of a batch that were passed over for the sake of others, with the
 * attempts that each has spent.  So an input has no outcome if it is deferred,
 * open, or not below the state's "next".
 *
 * The state has "deferred" only while there are any:
 *
 *   {"version":1,"inputs":"..."}
 *
 * The text is base64 of zlib's format of two bits for each input, the first in
 * the lowest: 0 unless it is deferred, and else 1 more than its attempts.  That
 * is a few dozen bytes for a sorted list, and 17 KB at most.
 *
 * A runner of 0.1.0 takes deferred inputs for done, and copies the field.  But
 * it ends a batch only when "done" has reached the number of inputs, so they
 * are left for a newer runner.
 */

#ifndef SG_DEFERRED_H
#define SG_DEFERRED_H

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>


#define SG_DEFERRED_FIELD        "deferred"
#define SG_MAX_DEFERRED_ATTEMPTS 2

/* Starts as all zeroes. */
typedef struct {
    uint8_t *bits;
    size_t   size; /* bytes */
    int64_t  count;
} sg_deferred_t;


/*
 * Reads the field of the state of a batch with "total" inputs, if it has one.
 * Fails with EBADMSG or ENOMEM.  Call sg_deferred_free() in any case.
 */
bool sg_deferred_load(sg_deferred_t *deferred, json_t *state, int64_t total);

/* Sets or removes the field.  False without memory. */
bool sg_deferred_save(const sg_deferred_t *deferred, json_t *state);

void sg_deferred_free(sg_deferred_t *deferred);

/* The attempts that the input has spent, or -1 if it is not deferred. */
int sg_deferred_attempts(const sg_deferred_t *deferred, int64_t index);

#define sg_deferred_has(deferred, index)                                       \
    (sg_deferred_attempts(deferred, index) >= 0)

/* The lowest deferred index from "index" on, or -1. */
int64_t sg_deferred_next(const sg_deferred_t *deferred, int64_t index);

/* The input must not be deferred yet.  False without memory. */
bool sg_deferred_add(sg_deferred_t *deferred, int64_t index, int attempts);
void sg_deferred_remove(sg_deferred_t *deferred, int64_t index);

#endif
