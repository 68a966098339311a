#include "core/accounts/sg_credential.h"

#include <string.h>


static bool
sg_looks_like_key(sg_str_t text)
{
    return sg_str_skip(&text, sg_literal(SG_KEY_PREFIX));
}


sg_str_t
sg_credential_token(sg_str_t authorization, sg_str_t scheme)
{
    size_t   n;
    sg_str_t value;

    value = sg_str_trim(authorization);
    n = scheme.len;

    if (value.len <= n || !sg_str_eq_nocase(sg_str(value.data, n), scheme)
        || (value.data[n] != ' ' && value.data[n] != '\t'))
    {
        return sg_literal("");
    }

    return sg_str_trim(sg_str(value.data + n, value.len - n));
}


sg_str_t
sg_credential_basic(sg_str_t decoded)
{
    sg_str_t user, password;

    user = sg_str_trim(sg_str_cut(&decoded, ':'));
    password = sg_str_trim(decoded);

    if (user.len == 0
        || (sg_looks_like_key(password) && !sg_looks_like_key(user))) {
        return password;
    }

    return user;
}


sg_str_t
sg_credential_subprotocol(sg_str_t list, bool guess)
{
    sg_str_t item, last;

    last = sg_literal("");

    while (list.len) {
        item = sg_str_trim(sg_str_cut(&list, ','));

        if (sg_looks_like_key(item)) {
            return item;
        }

        if (guess && item.len) {
            last = item;
        }
    }

    return last;
}


sg_str_t
sg_credential_list_without(sg_str_t list, sg_str_t key, uint8_t *buf)
{
    size_t   n;
    sg_str_t item;

    for (n = 0; list.len;) {
        item = sg_str_trim(sg_str_cut(&list, ','));

        if (item.len == 0 || sg_str_eq(item, key)) {
            continue;
        }

        if (n) {
            buf[n++] = ',';
        }

        memcpy(buf + n, item.data, item.len);
        n += item.len;
    }

    return sg_str(buf, n);
}


void
sg_credential_mask(uint8_t *line, size_t len, sg_str_t header)
{
    size_t   i;
    sg_str_t rest;

    if (len <= header.len || !sg_str_has(sg_str(line, len), '"')) {
        return;
    }

    for (i = 1; i + header.len < len; i++) {
        if (line[i - 1] != '"'
            || !sg_str_eq_nocase(sg_str(line + i, header.len), header))
        {
            continue;
        }

        rest = sg_str(line + i + header.len, len - i - header.len);

        /*
         * nginx quotes a header in the first way for HTTP/1, and in the second
         * for HTTP/2.
         */

        if (sg_str_skip(&rest, sg_literal(":"))
            || sg_str_skip(&rest, sg_literal("\" with invalid value: \"")))
        {
            for (i = len - rest.len; i < len && line[i] != '"'; i++) {
                line[i] = '*';
            }
        }
    }
}


bool
sg_credential_is_token(sg_str_t text)
{
    size_t i;

    for (i = 0; i < text.len; i++) {
        if (text.data[i] <= ' ' || text.data[i] > '~') {
            return false;
        }
    }

    return text.len >= 32;
}
