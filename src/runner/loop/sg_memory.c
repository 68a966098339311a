#include "runner/loop/sg_memory.h"

#include <unistd.h>

#include "client/sg_tool.h"


void *
sg_allocated(void *pointer)
{
    if (pointer == NULL) {
        _exit(sg_fail(SG_EXIT_FAILED, "out of memory"));
    }

    return pointer;
}
