/*
 * A delivery sends a batch's results in one or more files, or a notice of its
 * end.  This decides which file is next, and what follows each attempt.
 *
 * The files go out in order.  A file is counted in the state once it has been
 * accepted, and the next begins only when the gate has that state.  So another
 * runner repeats one file at most, and with the same bytes and number.
 *
 * A batch that has ended may be resumed.  A delivery therefore notes in "total"
 * how many records the batch had at the end of the delivery's own run, and
 * sends no more than those.  Until then it sends only full files.
 */

#ifndef SG_DELIVER_H
#define SG_DELIVER_H

#include "runner/task/sg_task_lease.h"


extern const sg_task_kind_t sg_deliver_kind;
extern const sg_task_kind_t sg_event_kind;

#endif
