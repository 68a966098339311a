#include "fuzz.h"

#include "core/accounts/sg_credential.h"
#include "core/base/sg_query.h"


int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    uint8_t *buf = malloc(size ? size : 1);
    sg_str_t text = sg_str(data, size), name = sg_literal("token"), key, rest;

    key = sg_credential_token(text, sg_literal("bearer"));
    assert(sg_str_eq(key, sg_str_trim(key)));
    assert(sg_credential_basic(text).len <= size);

    key = sg_credential_subprotocol(text, true);

    for (rest = sg_credential_list_without(text, key, buf); rest.len;) {
        sg_str_t item = sg_str_cut(&rest, ',');

        assert(!sg_str_eq(item, key));
    }

    for (rest = sg_query_without(text, name, buf); rest.len;) {
        sg_str_t pair = sg_str_cut(&rest, '&');

        assert(!sg_query_pair_is(pair, name));
    }

    assert(sg_query_unescape(text, buf).len <= size);

    memcpy(buf, data, size);
    sg_query_mask(buf, size, name);
    sg_query_mask_log(buf, size, name);
    sg_credential_mask(buf, size, name);

    for (size_t i = 0; i < size; i++) {
        assert(buf[i] == data[i] || buf[i] == '*');
    }

    free(buf);

    return 0;
}
