/*
 * Every answer that the egress proxy gives in place of the target's.  The codes
 * are in logs, metrics and X-Scrapegate-Error, so none of them may change.
 */

#ifndef SG_EGRESS_CODE_H
#define SG_EGRESS_CODE_H


/* clang-format off */

/* The columns are the code, the HTTP status with its phrase, and the message. */
#define SG_EGRESS_REFUSALS(X)                                                  \
    X(BAD_REQUEST, 400, "Bad Request",                                         \
      "The request is malformed.")                                             \
    X(PRIVATE_ADDRESS, 403, "Forbidden",                                       \
      "The target has a private address.")                                     \
    X(PORT_CLOSED, 403, "Forbidden",                                           \
      "The proxy does not connect to this port.")                              \
    X(TARGET_DENIED, 403, "Forbidden",                                         \
      "This site may not be scraped.")                                         \
    X(BYTE_LIMIT_EXCEEDED, 403, "Forbidden",                                   \
      "The scrape has used up its bytes.")                                     \
    X(TICKET_REQUIRED, 407, "Proxy Authentication Required",                   \
      "The proxy needs the ticket of a scrape.")                               \
    X(TICKET_INVALID, 407, "Proxy Authentication Required",                    \
      "The ticket is wrong, or its scrape has ended.")                         \
    X(HEAD_TIMEOUT, 408, "Request Timeout",                                    \
      "The head of the request did not come in time.")                         \
    X(TOO_MANY_CONNECTIONS, 429, "Too Many Requests",                          \
      "The scrape has too many open connections.")                             \
    X(HEAD_TOO_LARGE, 431, "Request Header Fields Too Large",                  \
      "The head of the request is too large.")                                 \
    X(NAME_NOT_RESOLVED, 502, "Bad Gateway",                                   \
      "The target's name cannot be resolved.")                                 \
    X(TARGET_UNREACHABLE, 502, "Bad Gateway",                                  \
      "The target takes no connection.")                                       \
    X(BAD_RESPONSE, 502, "Bad Gateway",                                        \
      "The target has not sent a valid HTTP response.")                        \
    X(PROXY_BUSY, 503, "Service Unavailable",                                  \
      "The proxy has no room for another connection.")                         \
    X(TARGET_TIMEOUT, 504, "Gateway Timeout",                                  \
      "The target did not answer in time.")

typedef enum {
    SG_EGRESS_PASSED = 0,
#define SG_CODE(code, status, phrase, message) SG_EGRESS_##code,
    SG_EGRESS_REFUSALS(SG_CODE)
#undef SG_CODE
    SG_EGRESS_CODES
} sg_egress_code_e;

/* clang-format on */


typedef enum {
    SG_DOWNLOAD, /* from the target */
    SG_UPLOAD,
    SG_DIRECTIONS
} sg_direction_e;

typedef struct {
    const char *code;
    unsigned    status;
    const char *phrase;
    const char *message;
} sg_egress_refusal_t;


const sg_egress_refusal_t *sg_egress_refusal(sg_egress_code_e code);

#endif
