#include "store/sg_waiter.h"

#include <stddef.h>


void
sg_waiter_attach(sg_waiter_t *waiter, sg_waiter_t **pointer)
{
    *pointer = waiter;

    if (waiter) {
        waiter->awaited = pointer;
    }
}


void
sg_waiter_cancel(sg_waiter_t *waiter)
{
    if (waiter->awaited) {
        *waiter->awaited = NULL;
        waiter->awaited = NULL;
    }
}


void
sg_waiter_wake(sg_waiter_t *waiter)
{
    if (waiter) {
        sg_waiter_cancel(waiter);
        waiter->wake(waiter);
    }
}
