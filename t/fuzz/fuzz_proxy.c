#include "fuzz.h"

#include "core/proxy/sg_proxy_head.h"


/* However the bytes are split, the head and the body end at the same place. */
static void
check_splits(sg_str_t text, size_t length, sg_proxy_body_t whole)
{
    size_t          found = 0, taken = 0;
    sg_str_t        rest = sg_str(text.data + length, text.len - length);
    sg_proxy_body_t split = whole;

    for (size_t i = 1; found == 0 && i <= text.len; i++) {
        found = sg_proxy_head_length(sg_str(text.data, i), i - 1);
    }

    for (size_t i = 0; i < rest.len; i++) {
        taken += sg_proxy_body_take(&split, sg_str(rest.data + i, 1));
    }

    assert(found == length);
    assert(sg_proxy_body_take(&whole, rest) == taken);
    assert(whole.state == split.state);
}


/* Writing into a block of just the promised size lets ASan check the promise. */
static void
check_request(sg_str_t text, sg_str_t head)
{
    uint8_t           *out;
    sg_str_t           written;
    sg_proxy_request_t request;

    if (sg_proxy_request_parse(head, &request)) {
        return;
    }

    assert(request.port && request.host.len && request.site.len);
    check_splits(text, head.len, request.body);

    if (request.tunnel) {
        return;
    }

    out = malloc(head.len + SG_PROXY_HEAD_GROWTH);
    written = sg_str(out, sg_proxy_request_write(out, &request) - out);

    assert(sg_proxy_head_length(written, 0) == written.len);
    assert(
        !sg_str_contains_nocase(written, sg_literal("\nproxy-authorization:")));

    free(out);
}


static void
check_response(sg_str_t head)
{
    uint8_t *out;
    sg_str_t written;
    unsigned status = sg_proxy_response_status(head);

    if (status == 0) {
        return;
    }

    out = malloc(head.len + SG_PROXY_HEAD_GROWTH);
    written = sg_str(out, sg_proxy_response_write(out, head) - out);

    assert(sg_proxy_head_length(written, 0) == written.len);
    assert(sg_proxy_response_status(written) == status);
    assert(!sg_str_contains_nocase(written, sg_literal("\nkeep-alive:")));
    assert(!sg_str_contains_nocase(written, sg_literal("\rkeep-alive:")));
    assert(status < 200
           || sg_str_contains_nocase(written,
                                     sg_literal("\nConnection: close\r\n")));

    free(out);
}


int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    sg_str_t text = sg_str(data, size);
    sg_str_t head = sg_str(data, sg_proxy_head_length(text, 0));

    if (head.len) {
        check_request(text, head);
        check_response(head);
    }

    return 0;
}
