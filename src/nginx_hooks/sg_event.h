/*
 * Timers and posted events that belong to no connection.
 *
 * nginx's debug lines take the "data" of every timer for a connection, and
 * print its descriptor.  So the module never puts anything else there: set each
 * event up with sg_event_init(), and let its handler find the owner with
 * sg_container().
 */

#ifndef SG_EVENT_H
#define SG_EVENT_H

#include <ngx_config.h>
#include <ngx_core.h>
#include <ngx_event.h>


/* The event must not be posted or have a timer set. */
void sg_event_init(ngx_event_t *ev, ngx_event_handler_pt handler,
                   ngx_log_t *log);

/* Removes its timer and takes it off the posted events, where it has either. */
void sg_event_cancel(ngx_event_t *ev);

#endif
