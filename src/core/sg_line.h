/*
 * The requests of a node that wait for a slot, by workspace and in the order of
 * their arrival.  Each is a record of the ledger; the links between them are
 * derived, and repaired with the rest.
 */

#ifndef SG_LINE_H
#define SG_LINE_H

#include "core/sg_ledger.h"


/* False when there is no room.  Records are served by their serial. */
bool sg_line_join(sg_ledger_t *ledger, sg_record_t *record);

/* May be repeated. */
void sg_line_leave(sg_ledger_t *ledger, sg_record_t *record);

/* NULL when nobody waits. */
sg_record_t *sg_line_head(const sg_ledger_t *ledger, uint64_t workspace);
size_t       sg_line_length(const sg_ledger_t *ledger, uint64_t workspace);

#endif
