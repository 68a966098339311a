/*
 * The node's counts of tries, and what they tell of each backend server.
 */

#ifndef SG_SERVERS_H
#define SG_SERVERS_H

#include "core/shm/sg_server_table.h"
#include "nginx_hooks/sg_tries.h"


/* What a try's request adds to the judgement of its server. */
typedef struct {
    uint64_t workspace;  /* its fingerprint, or 0 */
    sg_str_t site;       /* may be empty */
    bool     cut_short;  /* by the client, so it tells nothing of the server */
    bool     broken_off; /* the answer has not come to its end */
} sg_try_context_t;

typedef struct {
    char               name[SG_SERVER_NAME_MAX + 1]; /* as a label */
    sg_server_counts_t recent;
    sg_server_state_e  state;
} sg_server_status_t;

typedef void (*sg_server_visit_pt)(const sg_server_status_t *server,
                                   void                     *data);


/*
 * At a worker's start: enters the servers of the configuration, so that their
 * counts are seen to rise from 0.
 */
void sg_servers_list(ngx_cycle_t *cycle);

void sg_servers_count(const sg_try_t *try, const sg_try_context_t *context,
                      uint64_t now);

/* Copies the entries that are in use.  NULL without memory. */
ngx_array_t *sg_servers_read(ngx_pool_t *pool);

/* Visits the servers of the configuration, and others that had recent tries. */
void sg_servers_walk(sg_server_visit_pt visit, void *data);

#endif
