#include "client/sg_tool.h"

#include <stdarg.h>
#include <stdio.h>


sg_exit_e
sg_fail(sg_exit_e code, const char *format, ...)
{
    va_list args;

    flockfile(stderr);
    (void) fputs("scrapegate: ", stderr);

    va_start(args, format);
    (void) vfprintf(stderr, format, args);
    va_end(args);

    (void) fputc('\n', stderr);
    funlockfile(stderr);

    return code;
}
