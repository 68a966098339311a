/*
 * For LD_PRELOAD.  Looking up a name never ends, as with a name server that is
 * silent.  libcurl does not look up an address.
 */

#include <netdb.h>
#include <unistd.h>


int
getaddrinfo(const char *name, const char *service, const struct addrinfo *req,
            struct addrinfo **pai)
{
    for (;;) {
        (void) pause();
    }
}
