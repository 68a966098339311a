#include "store/jobs/sg_input_maps.h"

#include <errno.h>
#include <sys/param.h>

#include "core/accounts/sg_accounts.h"
#include "jobs/sg_deferred.h"
#include "jobs/sg_task.h"


#define SG_MAP_BITS 6
#define SG_MAP_NONE 64
#define SG_MAP_ALL  127

/* Of the inputs below "count". */
typedef struct {
    int64_t count;
    char    text[SG_MAX_BATCH / SG_MAP_BITS + 1];
} sg_input_map_t;

#define sg_map_bit(index) (1 << (index) % SG_MAP_BITS)
#define sg_map_json(map)                                                       \
    json_stringn((map)->text, (map)->count / SG_MAP_BITS + 1)


/* The lowest index that has no outcome in the state. */
static int64_t
sg_state_done_below(json_t *state, const sg_deferred_t *deferred)
{
    size_t  i;
    json_t *open_input;
    int64_t lowest = sg_task_number(state, "next");

    json_array_foreach(sg_task_get(state, "open"), i, open_input)
    {
        lowest = MIN(lowest, sg_number_at(open_input, 0));
    }

    return deferred->count ? MIN(lowest, sg_deferred_next(deferred, 0))
                           : lowest;
}


static void
sg_map_remove(sg_input_map_t *map, int64_t index)
{
    if (index >= 0 && index < map->count) {
        map->text[index / SG_MAP_BITS] &= ~sg_map_bit(index);
    }
}


static void
sg_map_remove_unfinished(sg_input_map_t *map, json_t *state,
                         const sg_deferred_t *deferred)
{
    size_t  i;
    int64_t index = -1;
    json_t *open_input;

    json_array_foreach(sg_task_get(state, "open"), i, open_input)
    {
        sg_map_remove(map, sg_number_at(open_input, 0));
    }

    while ((index = sg_deferred_next(deferred, index + 1)) != -1) {
        sg_map_remove(map, index);
    }
}


static json_t *
sg_map_of_stored(json_t *const states[2], const sg_deferred_t deferred[2])
{
    sg_input_map_t map;

    map.count = MIN(sg_task_number(states[0], "next"),
                    sg_task_number(states[1], "next"));
    map.count = MIN(MAX(map.count, 0), SG_MAX_BATCH);

    memset(map.text, SG_MAP_ALL, map.count / SG_MAP_BITS);
    map.text[map.count / SG_MAP_BITS] = (char) (SG_MAP_NONE
                                                + sg_map_bit(map.count) - 1);

    sg_map_remove_unfinished(&map, states[0], &deferred[0]);
    sg_map_remove_unfinished(&map, states[1], &deferred[1]);

    return sg_map_json(&map);
}


static json_t *
sg_map_of_deferred(const sg_deferred_t *deferred)
{
    int64_t        index = -1;
    sg_input_map_t map = { 0 };

    memset(map.text, SG_MAP_NONE, sizeof(map.text));

    while ((index = sg_deferred_next(deferred, index + 1)) != -1) {
        map.text[index / SG_MAP_BITS] |= sg_map_bit(index);
        map.count = index + 1;
    }

    return sg_map_json(&map);
}


/* If a state cannot be read, no charge becomes final. */
bool
sg_input_maps_make(sg_input_maps_t *maps, json_t *batch, json_t *state,
                   bool in_flight)
{
    int     err = 0;
    int64_t total = MIN(sg_task_number(batch, "spec.inputs"), SG_MAX_BATCH);
    json_t *const states[2] = { sg_task_get(batch, "state"), state };
    sg_deferred_t deferred[2] = { 0 };

    if (!sg_deferred_load(&deferred[0], states[0], total)
        || !sg_deferred_load(&deferred[1], states[1], total))
    {
        err = errno;
    }

    if (err == EBADMSG) {
        *maps = (sg_input_maps_t){ 0, json_string(""), json_string("") };

    } else if (err == 0) {
        *maps = (sg_input_maps_t){
            MIN(sg_state_done_below(states[0], &deferred[0]),
                sg_state_done_below(states[1], &deferred[1])),
            deferred[0].count || deferred[1].count
                ? sg_map_of_stored(states, deferred)
                : json_string(""),
            deferred[1].count && !in_flight ? sg_map_of_deferred(&deferred[1])
                                            : json_string(""),
        };
    }

    sg_deferred_free(&deferred[0]);
    sg_deferred_free(&deferred[1]);

    return err == 0 || err == EBADMSG;
}
