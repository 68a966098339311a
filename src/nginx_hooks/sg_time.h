/*
 * nginx's cached time, for measuring how long the parts of a request take.
 *
 * It is on the clock of sg_now(), but is as old as the current pass of the event
 * loop, and costs nothing to read.  So it may be earlier than a moment from
 * sg_now() or from another worker: never subtract one of those from it, and do
 * not use it for windows, leases or deadlines.
 */

#ifndef SG_TIME_H
#define SG_TIME_H

#include <ngx_config.h>
#include <ngx_core.h>

#include "os/sg_clock.h"


/* On other systems, ngx_current_msec wraps or follows the wall clock. */
#if (NGX_HAVE_CLOCK_MONOTONIC && NGX_PTR_SIZE == 8)
#define sg_cached_now() ((uint64_t) ngx_current_msec)
#else
#define sg_cached_now() sg_now()
#endif

#endif
