#include "core/base/sg_assert.h"

#include <stdio.h>
#include <stdlib.h>


void (*sg_assert_handler)(const char *condition, const char *file, int line);


void
sg_assert_failed(const char *condition, const char *file, int line)
{
    if (sg_assert_handler) {
        sg_assert_handler(condition, file, line);
        return;
    }

    (void) fprintf(stderr, "scrapegate: assertion \"%s\" failed in %s:%d\n",
                   condition, file, line);
    abort();
}
