/*
 * Lets a request wait for a call to Redis, although either may end first.
 *
 * The pending call lives outside the request's pool, and points at the waiter;
 * the waiter points back at that pointer.  A request that ends cancels its
 * waiter, and the call then finds NULL and wakes nobody.
 */

#ifndef SG_WAITER_H
#define SG_WAITER_H

typedef struct sg_waiter_s sg_waiter_t;

struct sg_waiter_s {
    void (*wake)(sg_waiter_t *waiter);

    /*
     * The pending call's pointer to this waiter, or NULL if it is not waiting.
     */
    sg_waiter_t **awaited;
};


/* Makes *pointer point at the waiter, which may be NULL, until it cancels. */
void sg_waiter_attach(sg_waiter_t *waiter, sg_waiter_t **pointer);

/* Stops waiting.  It does nothing to a waiter that does not wait. */
void sg_waiter_cancel(sg_waiter_t *waiter);

/* Ends the wait and calls "wake", unless the waiter is NULL. */
void sg_waiter_wake(sg_waiter_t *waiter);

#endif
