/*
 * Counted strings.  The layout is ngx_str_t's, so nginx's "%V" prints them.
 */

#ifndef SG_STR_H
#define SG_STR_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>


typedef struct {
    size_t         len;
    const uint8_t *data;
} sg_str_t;


#define sg_str(data, len) ((sg_str_t){ (len), (const uint8_t *) (data) })
#define sg_literal(text)  sg_str(text, sizeof(text) - 1)

/* Views an ngx_str_t, or anything else with "data" and "len". */
#define sg_view(s) sg_str((s).data, (s).len)

#define sg_countof(array) (sizeof(array) / sizeof((array)[0]))

#define sg_container(p, type, member)                                          \
    ((type *) ((char *) (p) -offsetof(type, member)))


sg_str_t sg_cstr(const char *text);

bool sg_str_eq(sg_str_t a, sg_str_t b);
bool sg_str_eq_nocase(sg_str_t a, sg_str_t b);

/* Orders by bytes, as Redis does. */
int sg_str_compare(sg_str_t a, sg_str_t b);

bool sg_str_has(sg_str_t s, int byte);
bool sg_str_contains_nocase(sg_str_t s, sg_str_t part);

/* Whether it is one of the space-separated words, in any letter case. */
bool sg_str_among(sg_str_t s, const char *words);

/* If *s starts with the prefix, moves past it. */
bool sg_str_skip(sg_str_t *s, sg_str_t prefix);

/*
 * Returns the text before the first separator, and moves *rest past that
 * separator.  Without one, returns all of *rest and leaves it empty.
 */
sg_str_t sg_str_cut(sg_str_t *rest, int separator);

/* Drops spaces, tabs and line ends from both sides. */
sg_str_t sg_str_trim(sg_str_t s);

/* Drops a UTF-8 byte order mark. */
sg_str_t sg_str_without_bom(sg_str_t s);

/* Takes leading decimal digits; fails without any, or above max. */
bool sg_str_take_number(sg_str_t *s, uint64_t max, uint64_t *value);

/* Writes decimal digits, and returns their end. */
#define SG_NUMBER_SIZE 20
uint8_t *sg_put_number(uint8_t *p, uint64_t n);

/* The value of a hexadecimal digit, or -1. */
int sg_hex_digit(int ch);


/* Copies the string, and returns the end of the copy. */
static inline uint8_t *
sg_put(uint8_t *p, sg_str_t s)
{
    return s.len ? (uint8_t *) memcpy(p, s.data, s.len) + s.len : p;
}


static inline uint8_t
sg_lower(uint8_t ch)
{
    return ch >= 'A' && ch <= 'Z' ? ch | 0x20 : ch;
}

#endif
