/*
 * What batch_heartbeat.lua is told about the inputs of a batch whose state is
 * reported.  Charges become final only by the state that Redis has too, since
 * the reported one may never be stored.
 */

#ifndef SG_INPUT_MAPS_H
#define SG_INPUT_MAPS_H

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>


/* The script's arguments 3, 6 and 7. */
typedef struct {
    int64_t stored_below;
    json_t *stored;
    json_t *deferred;
} sg_input_maps_t;

/* The caller gets both strings, which may be NULL.  False without memory. */
bool sg_input_maps_make(sg_input_maps_t *maps, json_t *batch, json_t *state,
                        bool in_flight);

#endif
