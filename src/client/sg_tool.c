#include "client/sg_tool.h"

#include <stdarg.h>
#include <stdio.h>


#define SG_MESSAGE_SIZE 8192


/*
 * U+0080 to U+009F are controls too.  Their first byte may have been written
 * already, so the second is changed to that of an inverted question mark.
 */
void
sg_make_printable(char *text, size_t len, const char *allowed, uint8_t *last)
{
    size_t  i;
    uint8_t ch;

    for (i = 0; i < len; i++) {
        ch = (uint8_t) text[i];

        if (*last == 0xc2 && ch >= 0x80 && ch <= 0x9f) {
            text[i] = '\xbf';

        } else if ((ch < ' ' || ch == 0x7f)
                   && !sg_str_has(sg_cstr(allowed), ch)) {
            text[i] = ch == '\r' ? ' ' : '?';
        }

        *last = ch;
    }
}


__attribute__((format(printf, 1, 0))) static void
sg_say_list(const char *format, va_list args)
{
    char message[SG_MESSAGE_SIZE];

    (void) vsnprintf(message, sizeof(message), format, args);
    sg_make_printable(message, strlen(message), "", &(uint8_t){ 0 });
    (void) fprintf(stderr, "scrapegate: %s\n", message);
}


void
sg_say(const char *format, ...)
{
    va_list args;

    va_start(args, format);
    sg_say_list(format, args);
    va_end(args);
}


sg_exit_e
sg_fail(sg_exit_e code, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    sg_say_list(format, args);
    va_end(args);

    return code;
}
