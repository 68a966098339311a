/*
 * A store call runs a script for anything but a request's admission or release.
 * Its arguments and its result are JSON arrays of strings and integers.
 * Without Redis, the functions that can do so make the same result from shared
 * memory.
 *
 * Every function that takes an sg_store_call_t returns NGX_OK if the call is
 * over and "result" is set.  Or it returns NGX_AGAIN, and wakes the waiter
 * within Redis's timeout.
 */

#ifndef SG_STORE_CALL_H
#define SG_STORE_CALL_H

#include "core/json/sg_reader.h"
#include "redis/sg_call.h"
#include "store/sg_script_values.h"
#include "store/sg_store_conf.h"
#include "store/sg_waiter.h"


typedef struct {
    sg_waiter_t waiter;
    json_t     *result; /* NULL: Redis did not answer, but may have acted */
} sg_store_call_t;


/* Passes an sg_str_t to json_pack(), for the format "s%". */
#define sg_packed(s) ((s).len ? (const char *) (s).data : ""), (s).len

#define sg_result_number(call, i)                                              \
    json_integer_value(json_array_get((call)->result, i))
#define sg_result_text(call, i) sg_json_text(json_array_get((call)->result, i))

/*
 * Runs the script.  "keys" has the names of its keys within that hash tag,
 * separated by spaces.  This takes over the reference to "args"; if that is
 * NULL, the call fails.  "call" may be NULL if nobody needs the result.
 */
ngx_int_t sg_store_call_send(sg_store_call_t *call, sg_script_t *script,
                             sg_str_t tag, const char *keys, json_t *args);

/*
 * Ends a call with that result, and takes over its reference.  Returns NGX_OK.
 */
ngx_int_t sg_store_call_finish(sg_store_call_t *call, json_t *result);

/* Adds a name and its number to a result that is being made. */
void sg_result_add(json_t *result, sg_str_t name, uint64_t number);

/* Stops waiting, and frees the result. */
void sg_store_call_end(sg_store_call_t *call);

#endif
