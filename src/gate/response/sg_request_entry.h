/*
 * Describes a scrape for the history of its workspace.
 */

#ifndef SG_REQUEST_ENTRY_H
#define SG_REQUEST_ENTRY_H

#include "core/limits/sg_history_entry.h"
#include "gate/request/sg_request.h"


#define sg_request_keeps_history(req)                                          \
    (sg_gate_conf((req)->r)->store.history.days != 0)


/* nginx's $request_id.  Empty without memory. */
sg_str_t sg_request_id(sg_request_t *req);

/*
 * The path at which it was admitted as a scrape, or else its present one,
 * escaped as in a URL and shortened to SG_HISTORY_ROUTE_MAX.
 */
sg_str_t sg_request_route(sg_request_t *req);

/*
 * The host for which it was admitted as a scrape, or else the one that its
 * route's rules have found.  May be empty.
 */
sg_str_t sg_request_host(sg_request_t *req);

/*
 * Call it before the first entry is made.  A request whose client has left is
 * settled while its pool is being freed, when nothing can be allocated there.
 * Without memory, the entries lack the request's id, route and bytes.
 */
void sg_request_entry_prepare(sg_request_t *req);

/* As far as it is known now.  The texts last as long as the request. */
sg_history_entry_t sg_request_entry(sg_request_t *req);

#endif
