/*
 * A script call that is not a scrape's admission or release: the arguments
 * and the result are JSON arrays of strings and integers.  Without Redis, the
 * same result is made from shared memory.
 *
 * A function that takes an errand returns NGX_OK when the result is there, or
 * NGX_AGAIN, and then wakes the waiter within Redis's timeout.
 */

#ifndef SG_ERRAND_H
#define SG_ERRAND_H

#include "core/sg_reader.h"
#include "redis/sg_call.h"
#include "store/sg_store.h"


typedef struct {
    sg_waiter_t waiter;
    json_t     *result; /* NULL: Redis did not answer, but may have acted */
} sg_errand_t;


/* A string among json_pack()'s arguments, for "s%". */
#define sg_packed(s) ((s).len ? (const char *) (s).data : ""), (s).len

#define sg_result_number(errand, i)                                            \
    json_integer_value(json_array_get((errand)->result, i))
#define sg_result_text(errand, i)                                              \
    sg_json_text(json_array_get((errand)->result, i))

/*
 * "keys" are names in that tag, with spaces between them.  Takes over "args".
 * The errand may be NULL if nobody needs the result.
 */
ngx_int_t sg_errand_send(sg_errand_t *errand, sg_script_t *script, sg_str_t tag,
                         const char *keys, json_t *args);

/* Takes over the result, and returns NGX_OK. */
ngx_int_t sg_errand_finish(sg_errand_t *errand, json_t *result);

/* Adds a name and its number to a result that is being made. */
void sg_result_add(json_t *result, sg_str_t name, uint64_t number);

/* Stops waiting, and frees the result. */
void sg_errand_end(sg_errand_t *errand);

#endif
