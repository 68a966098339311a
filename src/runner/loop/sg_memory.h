/*
 * How the runner allocates.
 */

#ifndef SG_MEMORY_H
#define SG_MEMORY_H

#include <stdbool.h>
#include <stdlib.h>


/*
 * Returns the pointer, or ends the process if it is NULL.  That loses no work,
 * since other runners go on from the last reports.  jansson allocates in the
 * same way, so its calls need no check for memory either.
 */
void *sg_allocated(void *pointer);

/* The same for a step that can fail only for lack of memory. */
static inline void
sg_require_memory(bool succeeded)
{
    if (!succeeded) {
        (void) sg_allocated(NULL);
    }
}

#define sg_new_array(type, n) ((type *) sg_allocated(calloc(n, sizeof(type))))
#define sg_new(type)          sg_new_array(type, 1)

#endif
