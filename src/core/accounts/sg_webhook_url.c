#include "core/accounts/sg_webhook_url.h"

#include "core/inspect/sg_host.h"


#define SG_WEBHOOK_URL_MAX 2048


bool
sg_webhook_url_valid(sg_str_t url)
{
    size_t    i;
    sg_str_t  rest = url;
    sg_host_t host;

    for (i = 0; i < url.len; i++) {
        if (url.data[i] <= ' ' || url.data[i] > '~') {
            return false;
        }
    }

    return url.len <= SG_WEBHOOK_URL_MAX
           && sg_str_among(sg_str_cut(&rest, ':'), "http https")
           && sg_str_skip(&rest, sg_literal("//"))
           && sg_url_host(url, false, &host) <= SG_URL_PRIVATE;
}
