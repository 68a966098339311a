#include "core/proxy/sg_proxy_head.h"

#include "core/accounts/sg_credential.h"


#define SG_CRLF sg_literal("\r\n")


/* Whether the field concerns one connection, or the proxy itself. */
static bool
sg_is_hop_field(sg_str_t name)
{
    sg_str_t prefix = sg_literal("proxy-");

    return sg_str_among(name, "connection keep-alive te upgrade http2-settings")
           || (name.len >= prefix.len
               && sg_str_eq_nocase(sg_str(name.data, prefix.len), prefix));
}


/* Takes the next line, and returns it without its CRLF or LF. */
static sg_str_t
sg_take_line(sg_str_t *rest)
{
    sg_str_t line = sg_str_cut(rest, '\n');

    if (line.len && line.data[line.len - 1] == '\r') {
        line.len--;
    }

    return line;
}


static bool
sg_is_token(sg_str_t text)
{
    size_t i;

    for (i = 0; i < text.len; i++) {
        if (text.data[i] <= ' ' || text.data[i] >= 0x7f
            || strchr("\"(),/:;<=>?@[\\]{}", text.data[i]))
        {
            return false;
        }
    }

    return text.len > 0;
}


static bool
sg_has_control_byte(sg_str_t text)
{
    size_t i;

    for (i = 0; i < text.len; i++) {
        if ((text.data[i] < ' ' && text.data[i] != '\t')
            || text.data[i] == 0x7f) {
            return true;
        }
    }

    return false;
}


size_t
sg_proxy_head_length(sg_str_t text, size_t searched)
{
    size_t         i;
    const uint8_t *p = text.data;

    for (i = searched; i < text.len; i++) {
        if (p[i] == '\n'
            && ((i >= 1 && p[i - 1] == '\n')
                || (i >= 2 && p[i - 1] == '\r' && p[i - 2] == '\n')))
        {
            return i + 1;
        }
    }

    return 0;
}


bool
sg_proxy_may_be_request(sg_str_t text)
{
    return text.len == 0 || sg_is_token(sg_str(text.data, 1));
}


bool
sg_proxy_may_be_response(sg_str_t text)
{
    sg_str_t start = sg_literal("HTTP/1.");

    start.len = text.len = text.len < start.len ? text.len : start.len;

    return sg_str_eq_nocase(text, start);
}


static const char *
sg_head_parse_authority(sg_proxy_request_t *request)
{
    uint64_t port = request->tunnel ? 0 : 80;
    sg_str_t rest = request->authority;
    sg_url_e kind = sg_authority_host(rest, &request->host);

    if (kind == SG_URL_MALFORMED || sg_str_has(rest, '@')) {
        return "The target must be a host name or an address, with no user.";
    }

    if (sg_str_has(rest, ']')) {
        (void) sg_str_cut(&rest, ']');
    }

    (void) sg_str_cut(&rest, ':');

    if ((rest.len && !sg_str_take_number(&rest, UINT16_MAX, &port))
        || port == 0) {
        return "The target needs a port from 1 to 65535.";
    }

    request->host_is_private = kind == SG_URL_PRIVATE;
    request->port = port;
    request->site_authority = request->authority;
    request->site = request->host;

    return NULL;
}


static const char *
sg_head_parse_line(sg_str_t line, sg_proxy_request_t *request)
{
    size_t   n;
    sg_str_t target, scheme;
    bool     plain = !sg_has_control_byte(line) && !sg_str_has(line, '\t');

    request->method = sg_str_cut(&line, ' ');
    target = sg_str_cut(&line, ' ');
    request->version = line;

    if (!plain || !sg_is_token(request->method)
        || !(sg_str_eq(line, sg_literal("HTTP/1.1"))
             || sg_str_eq(line, sg_literal("HTTP/1.0"))))
    {
        return "The first line must be METHOD TARGET HTTP/1.1.";
    }

    request->tunnel = sg_str_eq(request->method, sg_literal("CONNECT"));

    if (request->tunnel) {
        request->authority = target;
        return sg_head_parse_authority(request);
    }

    scheme = sg_str_cut(&target, ':');

    if (!sg_str_eq_nocase(scheme, sg_literal("http"))
        || !sg_str_skip(&target, sg_literal("//")))
    {
        return "This is a proxy. Send a whole http:// URL, or use CONNECT.";
    }

    target = sg_str_cut(&target, '#');

    for (n = 0; n < target.len && !strchr("/?", target.data[n]); n++) {
        /* void */
    }

    request->authority = sg_str(target.data, n);
    request->path = sg_str(target.data + n, target.len - n);

    return sg_head_parse_authority(request);
}


static const char *
sg_head_parse_host(sg_str_t value, sg_proxy_request_t *request)
{
    sg_cidr_t literal;

    if (sg_cidr_parse(sg_host_text(&request->host), &literal) != NULL) {
        return NULL;
    }

    if (sg_authority_host(value, &request->site) == SG_URL_MALFORMED
        || sg_str_has(value, '@'))
    {
        return "Host must be a host name or an address.";
    }

    request->site_authority = value;

    return NULL;
}


/* The proxy and the target must agree on where the body ends. */
static const char *
sg_head_parse_framing(sg_str_t name, sg_str_t value, bool *framed,
                      sg_proxy_request_t *request)
{
    uint64_t length;

    if (*framed) {
        return "Only one Content-Length or Transfer-Encoding is allowed.";
    }

    *framed = true;

    if (sg_str_eq_nocase(name, sg_literal("content-length"))) {
        if (!sg_str_take_number(&value, INT64_MAX, &length) || value.len) {
            return "Content-Length must be a number.";
        }

        request->body = sg_proxy_body_of_length(length);

        return NULL;
    }

    if (!sg_str_eq_nocase(value, sg_literal("chunked"))
        || !sg_str_eq(request->version, sg_literal("HTTP/1.1")))
    {
        return "Transfer-Encoding must be chunked, and needs HTTP/1.1.";
    }

    request->body = sg_proxy_body_in_chunks();

    return NULL;
}


const char *
sg_proxy_request_parse(sg_str_t head, sg_proxy_request_t *request)
{
    bool        framed = false;
    sg_str_t    line, name;
    const char *fault;

    *request = (sg_proxy_request_t){ .body = sg_proxy_body_of_length(0) };

    fault = sg_head_parse_line(sg_take_line(&head), request);
    request->fields = head;

    while (fault == NULL && (line = sg_take_line(&head)).len) {
        if (!sg_str_has(line, ':') || sg_has_control_byte(line)
            || !sg_is_token(name = sg_str_cut(&line, ':')))
        {
            return "Each header line must be NAME: VALUE.";
        }

        if (sg_str_eq_nocase(name, sg_literal("proxy-authorization"))) {
            request->credentials = sg_credential_token(line,
                                                       sg_literal("Basic"));

        } else if (request->tunnel) {
            continue;

        } else if (sg_str_eq_nocase(name, sg_literal("host"))) {
            fault = sg_head_parse_host(sg_str_trim(line), request);

        } else if (sg_str_eq_nocase(name, sg_literal("expect"))) {
            request->expects_continue = true;

        } else if (sg_str_among(name, "content-length transfer-encoding")) {
            fault = sg_head_parse_framing(name, sg_str_trim(line), &framed,
                                          request);
        }
    }

    return fault;
}


/* A browser may answer a site's 401 with the credentials for its proxy. */
static bool
sg_head_drops(const sg_proxy_request_t *request, sg_str_t line)
{
    sg_str_t name = sg_str_cut(&line, ':');

    return sg_is_hop_field(name) || sg_str_eq_nocase(name, sg_literal("host"))
           || (request->credentials.len
               && sg_str_eq_nocase(name, sg_literal("authorization"))
               && sg_str_eq(sg_credential_token(line, sg_literal("Basic")),
                            request->credentials));
}


uint8_t *
sg_proxy_request_write(uint8_t *p, const sg_proxy_request_t *request)
{
    sg_str_t before, line, rest = request->fields;

    p = sg_put(p, request->method);
    *p++ = ' ';

    if (request->path.len == 0 || request->path.data[0] != '/') {
        *p++ = '/';
    }

    p = sg_put(p, request->path);
    *p++ = ' ';
    p = sg_put(p, request->version);

    p = sg_put(sg_put(p, sg_literal("\r\nHost: ")), request->site_authority);
    p = sg_put(p, sg_literal("\r\nConnection: close\r\n"));

    for (before = rest; (line = sg_take_line(&rest)).len; before = rest) {
        if (!sg_head_drops(request, line)) {
            p = sg_put(p, sg_str(before.data, before.len - rest.len));
        }
    }

    return sg_put(p, SG_CRLF);
}


unsigned
sg_proxy_response_status(sg_str_t head)
{
    uint64_t status;
    sg_str_t line = sg_take_line(&head);
    sg_str_t version = sg_str_cut(&line, ' ');

    line = sg_str_trim(line);

    if (!sg_str_among(version, "http/1.0 http/1.1")
        || !sg_str_take_number(&line, 999, &status) || status < 100)
    {
        return 0;
    }

    return status;
}


/* Some clients end a line at a lone CR, and would see one more field. */
static uint8_t *
sg_head_put_line(uint8_t *p, sg_str_t line, sg_str_t line_end)
{
    size_t i;

    for (i = 0; i < line.len; i++) {
        *p++ = line.data[i] == '\r' || line.data[i] == '\0' ? ' '
                                                            : line.data[i];
    }

    return sg_put(p, line_end);
}


uint8_t *
sg_proxy_response_write(uint8_t *p, sg_str_t head)
{
    bool     kept = false, final = sg_proxy_response_status(head) >= 200;
    sg_str_t line, field;

    p = sg_head_put_line(p, sg_take_line(&head), SG_CRLF);

    if (final) {
        p = sg_put(p, sg_literal("Connection: close\r\n"
                                 "Proxy-Connection: close\r\n"));
    }

    while ((field = line = sg_take_line(&head)).len) {

        /* A line that begins with a blank continues the field before it. */

        if (line.data[0] != ' ' && line.data[0] != '\t') {
            field = sg_str_trim(sg_str_cut(&field, ':'));
            kept = !sg_is_hop_field(field)
                   && !sg_str_eq_nocase(field,
                                        sg_literal("x-scrapegate-error"));
        }

        if (kept) {
            p = sg_head_put_line(
                p, line,
                sg_str(line.data + line.len, head.data - line.data - line.len));
        }
    }

    return sg_put(p, SG_CRLF);
}
