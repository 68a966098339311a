/*
 * How this node is, as JSON for any node's status route.  It is stored, and
 * nodes of other versions read it: add to it, but change no meaning.  A reader
 * skips one without a name or version, and takes other absent values for 0.
 *
 *   name, version
 *   slots, queued      as the metrics slots_in_use and queued_requests
 *   memory             the used share of the fullest part that refuses requests
 *   seconds            that the next three cover
 *   decisions          by code, without the calls of the module's own API
 *   counts             the other counters, by name
 *   servers            by name: its tries, the failed ones, sg_server_state_e
 *   redis              by address: whether that server answers
 *   spool              up, free and size; only with batches
 *   unknown_plan       a count, and the first one's id and plan; only if any
 */

#ifndef SG_NODE_SUMMARY_H
#define SG_NODE_SUMMARY_H

#include <jansson.h>


/* NULL without memory. */
json_t *sg_node_summary(void);

#endif
