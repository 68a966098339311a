/*
 * Adds up the summaries of nodes, which sg_node_summary.h describes.  A node
 * that has fallen silent is listed, but its figures do not count.
 */

#ifndef SG_NODE_TOTALS_H
#define SG_NODE_TOTALS_H

#include "core/shm/sg_server_health.h"
#include "core/json/sg_reader.h"


typedef struct {
    /* The summaries by name, each with "seen" and "silent" added. */
    json_t *nodes;

    /* As in one summary.  A server has its worst state on any node. */
    json_t    *decisions;
    json_t    *counts;
    json_t    *servers;
    json_t    *redis;
    json_t    *spool; /* the fullest, or NULL; it belongs to its summary */
    json_t    *unknown_plan; /* of the node that has most; likewise */
    bool       spool_is_away;
    json_int_t seconds;

    bool lacks_others; /* Redis has not given the other nodes */
} sg_node_totals_t;


#define sg_json_count(object, name)                                            \
    json_integer_value(json_object_get(object, name))

#define sg_totals_server_tries(row)  json_integer_value(json_array_get(row, 0))
#define sg_totals_server_failed(row) json_integer_value(json_array_get(row, 1))
#define sg_totals_server_state(row)  json_integer_value(json_array_get(row, 2))

#define sg_node_is_silent(summary)                                             \
    json_is_true(json_object_get(summary, "silent"))


/* False without memory.  The totals must be freed in either case. */
bool sg_node_totals_init(sg_node_totals_t *totals);
void sg_node_totals_free(sg_node_totals_t *totals);

/*
 * Takes over the summary, which may be NULL.  It was written at "seen", in
 * seconds since 1970, which is "age" ms ago.  Add the oldest first.
 */
void sg_node_totals_add(sg_node_totals_t *totals, json_t *summary, int64_t seen,
                        int64_t age);

/* The requests that have ended. */
json_int_t sg_node_totals_requests(const sg_node_totals_t *totals);

/* Sets nodes, requests, servers, redis and spool.  False without memory. */
bool sg_node_totals_show(const sg_node_totals_t *totals, json_t *answer);

#endif
