#include "fuzz.h"

#include "core/inspect/sg_host.h"

#include <stdio.h>


/* Normalizing a host that is already normalized must not change it. */
int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char      url[SG_HOST_MAX + 32];
    sg_url_e  kind;
    sg_host_t host, again;

    kind = sg_url_host(sg_str(data, size), false, &host);

    if (kind == SG_URL_PUBLIC || kind == SG_URL_PRIVATE) {
        (void) snprintf(url, sizeof(url),
                        strchr(host.text, ':') ? "http://[%s]" : "http://%s",
                        host.text);

        assert(sg_url_host(sg_cstr(url), false, &again) == kind);
        assert(sg_str_eq(sg_host_text(&host), sg_host_text(&again)));
    }

    return 0;
}
