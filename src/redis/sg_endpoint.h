/*
 * Where a server is: its name and port, and the addresses last known for them.
 */

#ifndef SG_ENDPOINT_H
#define SG_ENDPOINT_H

#include <ngx_config.h>
#include <ngx_core.h>

#include "core/base/sg_str.h"


#define SG_ENDPOINT_MAX_ADDRS 8


typedef struct {
    ngx_sockaddr_t sa;
    socklen_t      len;
} sg_sockaddr_t;

/* Has no pointers, and so can be copied. */
typedef struct {
    char       host[256]; /* a name, an address or "unix:PATH"; "" for none */
    in_port_t  port;
    bool       is_name;
    ngx_uint_t naddrs;
    sg_sockaddr_t addr[SG_ENDPOINT_MAX_ADDRS];
} sg_endpoint_t;

typedef void (*sg_endpoint_visit_pt)(const sg_endpoint_t *server, bool up,
                                     void *data);


/*
 * Sets the host and the port.  If the host is a name, the endpoint has no
 * addresses yet.  Returns false if either is invalid.
 */
bool sg_endpoint_set(sg_endpoint_t *endpoint, sg_str_t host, ngx_int_t port);

void sg_endpoint_add(sg_endpoint_t *endpoint, struct sockaddr *sa,
                     socklen_t len);
bool sg_endpoint_eq(const sg_endpoint_t *a, const sg_endpoint_t *b);

#endif
