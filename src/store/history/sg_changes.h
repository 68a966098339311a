/*
 * The part of a workspace's history that the operator has made: its top-ups,
 * corrections and plan changes.  changes.lua says how they are stored.
 */

#ifndef SG_CHANGES_H
#define SG_CHANGES_H

#include "store/sg_store_call.h"


/*
 * Lists a change at Redis's time, and takes over its reference.  It is an
 * object with a "type".  Without a history, this does nothing.  "call" may be
 * NULL; the result is empty.
 */
ngx_int_t sg_changes_add(sg_store_call_t *call, sg_str_t workspace,
                         json_t *change);

/*
 * The same for a change that took effect at "time", in seconds.  It is listed
 * once, however many nodes add it.
 */
ngx_int_t sg_changes_add_at(sg_store_call_t *call, sg_str_t workspace,
                            json_t *change, int64_t time);

/*
 * The result has "TIME JSON" for the latest changes from "from" on and before
 * "before", newest first.  These times are in microseconds.
 */
ngx_int_t sg_changes_read(sg_store_call_t *call, sg_str_t workspace,
                          int64_t from, int64_t before, size_t limit);

#endif
