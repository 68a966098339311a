/*
 * Checks of what must hold if the code is right.  Never use one for bad input.
 *
 * A crash would drop every customer of a worker, so there a failed assertion
 * only logs an alert and yields false.  The caller then leaves shared state as
 * it is, and fails its request:
 *
 *     if (!sg_assert(record->owner != 0)) {
 *         return NGX_ERROR;
 *     }
 *
 * The tool, the unit tests, the fuzzers and a module that is built with
 * -DSG_ASSERT_ABORTS abort instead.
 */

#ifndef SG_ASSERT_H
#define SG_ASSERT_H

#include <stdbool.h>


#define sg_assert(condition)                                                   \
    (__builtin_expect(!!(condition), 1)                                        \
     || (sg_assert_failed(#condition, __FILE__, __LINE__), false))

/*
 * Where a failure is to be reported, but the code can go on as it would have.
 */
#define sg_assert_only(condition) ((void) sg_assert(condition))

/* Reports a failure.  While it is NULL, a failure is printed and aborts. */
extern void (*sg_assert_handler)(const char *condition, const char *file,
                                 int line);

void sg_assert_failed(const char *condition, const char *file, int line);

#endif
