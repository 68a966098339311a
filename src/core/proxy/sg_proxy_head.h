/*
 * The heads of the requests that a forward proxy gets, and of the responses to
 * those that are plain HTTP.  A head runs up to and including its empty line.
 *
 * Requests are read strictly, since they come from the operator's scraper.
 * Responses come from any site, and pass if a browser would take them.
 */

#ifndef SG_PROXY_HEAD_H
#define SG_PROXY_HEAD_H

#include "core/inspect/sg_host.h"
#include "core/proxy/sg_proxy_body.h"


#define SG_PROXY_HEAD_MAX ((size_t) 32 * 1024)

/* A head that is written is at most so much longer than the one that came. */
#define SG_PROXY_HEAD_GROWTH 64


/* The strings point into the head. */
typedef struct {
    bool     tunnel; /* the method is CONNECT */
    sg_str_t method;
    sg_str_t authority;
    sg_str_t path; /* with the query; may be empty */
    sg_str_t version;
    sg_str_t fields;
    sg_str_t credentials; /* of Proxy-Authorization, in base64; may be empty */

    sg_host_t host;
    bool      host_is_private;
    uint16_t  port;

    /*
     * Whom a plain request asks for.  That is the URL's authority, unless this
     * is an address.  Then it is the Host field, so that a client can resolve
     * names itself.
     */
    sg_str_t  site_authority;
    sg_host_t site;

    bool            expects_continue;
    sg_proxy_body_t body; /* unless it is a tunnel */
} sg_proxy_request_t;


/*
 * Returns the length of the head at the start of the text, or 0 if it has not
 * ended yet.  An earlier call has found no end in the first "searched" bytes.
 */
size_t sg_proxy_head_length(sg_str_t text, size_t searched);

/* False once the first bytes show that the text is something else. */
bool sg_proxy_may_be_request(sg_str_t text);
bool sg_proxy_may_be_response(sg_str_t text);

/* Returns NULL, or else a sentence that says what is wrong. */
const char *sg_proxy_request_parse(sg_str_t head, sg_proxy_request_t *request);

/*
 * Writes the head that the target gets, and returns its end.  It has neither
 * the proxy's credentials nor the fields that concern the connection to it.
 */
uint8_t *sg_proxy_request_write(uint8_t *p, const sg_proxy_request_t *request);

/* Returns the status, or 0 if the head is not that of a response. */
unsigned sg_proxy_response_status(sg_str_t head);

/*
 * Writes the head that the client gets, and returns its end.  A final one tells
 * the client not to use the connection again.  Otherwise a target could send a
 * second response, for the client to take as that of another host.
 */
uint8_t *sg_proxy_response_write(uint8_t *p, sg_str_t head);

#endif
