#include "core/base/sg_str.h"

#include <string.h>


sg_str_t
sg_cstr(const char *text)
{
    return sg_str(text, strlen(text));
}


bool
sg_str_eq(sg_str_t a, sg_str_t b)
{
    return a.len == b.len && (a.len == 0 || memcmp(a.data, b.data, a.len) == 0);
}


bool
sg_str_eq_nocase(sg_str_t a, sg_str_t b)
{
    size_t i;

    if (a.len != b.len) {
        return false;
    }

    for (i = 0; i < a.len; i++) {
        if (a.data[i] != b.data[i]
            && sg_lower(a.data[i]) != sg_lower(b.data[i])) {
            return false;
        }
    }

    return true;
}


int
sg_str_compare(sg_str_t a, sg_str_t b)
{
    size_t common = a.len < b.len ? a.len : b.len;
    int    order = common ? memcmp(a.data, b.data, common) : 0;

    return order ? order : (a.len > b.len) - (a.len < b.len);
}


bool
sg_str_has(sg_str_t s, int byte)
{
    return s.len && memchr(s.data, byte, s.len);
}


bool
sg_str_contains_nocase(sg_str_t s, sg_str_t part)
{
    size_t i;

    for (i = 0; i + part.len <= s.len; i++) {
        if (sg_str_eq_nocase(sg_str(s.data + i, part.len), part)) {
            return true;
        }
    }

    return false;
}


bool
sg_str_among(sg_str_t s, const char *words)
{
    sg_str_t rest = sg_cstr(words);

    while (rest.len) {
        if (sg_str_eq_nocase(sg_str_cut(&rest, ' '), s)) {
            return true;
        }
    }

    return false;
}


bool
sg_str_skip(sg_str_t *s, sg_str_t prefix)
{
    if (prefix.len == 0) {
        return true;
    }

    if (s->len < prefix.len || memcmp(s->data, prefix.data, prefix.len) != 0) {
        return false;
    }

    s->data += prefix.len;
    s->len -= prefix.len;

    return true;
}


sg_str_t
sg_str_cut(sg_str_t *rest, int separator)
{
    sg_str_t       head;
    const uint8_t *p;

    head = *rest;

    if (head.len == 0) {
        return head;
    }

    p = memchr(head.data, separator, head.len);

    if (p == NULL) {
        *rest = sg_str(head.data + head.len, 0);
        return head;
    }

    *rest = sg_str(p + 1, head.len - (p + 1 - head.data));
    head.len = p - head.data;

    return head;
}


static bool
sg_is_blank(uint8_t ch)
{
    return ch == ' ' || ch == '\t' || ch == '\r' || ch == '\n';
}


sg_str_t
sg_str_trim(sg_str_t s)
{
    while (s.len && sg_is_blank(s.data[0])) {
        s.data++;
        s.len--;
    }

    while (s.len && sg_is_blank(s.data[s.len - 1])) {
        s.len--;
    }

    return s;
}


sg_str_t
sg_str_without_bom(sg_str_t s)
{
    (void) sg_str_skip(&s, sg_literal("\xef\xbb\xbf"));

    return s;
}


bool
sg_str_take_number(sg_str_t *s, uint64_t max, uint64_t *value)
{
    size_t   i;
    uint64_t n, digit;

    n = 0;

    for (i = 0; i < s->len && s->data[i] >= '0' && s->data[i] <= '9'; i++) {
        digit = s->data[i] - '0';

        if (digit > max || n > (max - digit) / 10) {
            return false;
        }

        n = n * 10 + digit;
    }

    if (i == 0) {
        return false;
    }

    s->data += i;
    s->len -= i;
    *value = n;

    return true;
}


int
sg_hex_digit(int ch)
{
    if (ch >= '0' && ch <= '9') {
        return ch - '0';
    }

    ch |= 0x20;

    return ch >= 'a' && ch <= 'f' ? ch - 'a' + 10 : -1;
}


uint8_t *
sg_put_number(uint8_t *p, uint64_t n)
{
    uint8_t *end = p + 1;
    uint64_t rest;

    for (rest = n; rest >= 10; rest /= 10) {
        end++;
    }

    for (p = end; n >= 10; n /= 10) {
        *--p = '0' + n % 10;
    }

    p[-1] = '0' + n;

    return end;
}
