#include "core/proxy/sg_proxy_body.h"


sg_proxy_body_t
sg_proxy_body_of_length(uint64_t length)
{
    return (sg_proxy_body_t){ .state = length ? SG_BODY_DATA : SG_BODY_ENDED,
                              .left = length };
}


sg_proxy_body_t
sg_proxy_body_in_chunks(void)
{
    return (sg_proxy_body_t){ .state = SG_BODY_SIZE_START, .chunked = true };
}


static sg_proxy_body_e
sg_chunk_expect(int ch, int expected, sg_proxy_body_e next)
{
    return ch == expected ? next : SG_BODY_MALFORMED;
}


/* Stays in the state until the line ends, which it must with CR and LF. */
static sg_proxy_body_e
sg_chunk_skip_line(int ch, sg_proxy_body_e state, sg_proxy_body_e next)
{
    if (ch == '\n') {
        return SG_BODY_MALFORMED;
    }

    return ch == '\r' ? next : state;
}


static sg_proxy_body_e
sg_chunk_read_size(sg_proxy_body_t *body, int ch)
{
    int digit = sg_hex_digit(ch);

    if (digit >= 0 && body->left <= INT64_MAX / 16) {
        body->left = 16 * body->left + digit;
        return SG_BODY_SIZE;
    }

    if (body->state == SG_BODY_SIZE_START) {
        return SG_BODY_MALFORMED;
    }

    if (ch == ';' || ch == ' ' || ch == '\t') {
        return SG_BODY_EXTENSION;
    }

    return sg_chunk_expect(ch, '\r', SG_BODY_SIZE_LF);
}


static sg_proxy_body_e
sg_chunk_next_state(sg_proxy_body_t *body, int ch)
{
    switch (body->state) {

    case SG_BODY_DATA_CR:
        return sg_chunk_expect(ch, '\r', SG_BODY_DATA_LF);

    case SG_BODY_DATA_LF:
        return sg_chunk_expect(ch, '\n', SG_BODY_SIZE_START);

    case SG_BODY_SIZE_START:
    case SG_BODY_SIZE:
        return sg_chunk_read_size(body, ch);

    case SG_BODY_EXTENSION:
        return sg_chunk_skip_line(ch, SG_BODY_EXTENSION, SG_BODY_SIZE_LF);

    case SG_BODY_SIZE_LF:
        return sg_chunk_expect(
            ch, '\n', body->left ? SG_BODY_DATA : SG_BODY_TRAILER_START);

    case SG_BODY_TRAILER_START:
        return sg_chunk_skip_line(ch, SG_BODY_TRAILER, SG_BODY_LAST_LF);

    case SG_BODY_TRAILER:
        return sg_chunk_skip_line(ch, SG_BODY_TRAILER, SG_BODY_TRAILER_LF);

    case SG_BODY_TRAILER_LF:
        return sg_chunk_expect(ch, '\n', SG_BODY_TRAILER_START);

    default:
        return sg_chunk_expect(ch, '\n', SG_BODY_ENDED);
    }
}


size_t
sg_proxy_body_take(sg_proxy_body_t *body, sg_str_t bytes)
{
    size_t n, taken = 0;

    while (taken < bytes.len && body->state != SG_BODY_ENDED
           && body->state != SG_BODY_MALFORMED)
    {
        if (body->state != SG_BODY_DATA) {
            body->state = sg_chunk_next_state(body, bytes.data[taken]);
            taken += body->state != SG_BODY_MALFORMED;
            continue;
        }

        n = bytes.len - taken < body->left ? bytes.len - taken : body->left;
        taken += n;
        body->left -= n;

        if (body->left == 0) {
            body->state = body->chunked ? SG_BODY_DATA_CR : SG_BODY_ENDED;
        }
    }

    return taken;
}
