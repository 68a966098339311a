#include "api/jobs/sg_webhook_secret.h"

#include <openssl/rand.h>

#include "api/sg_reply.h"
#include "jobs/sg_destination.h"
#include "store/jobs/sg_tasks.h"


#define SG_SECRET_BYTES 32


json_t *
sg_webhook_secret_create(void)
{
    u_char bytes[SG_SECRET_BYTES],
        text[ngx_base64_encoded_length(SG_SECRET_BYTES)];
    ngx_str_t encoded = { 0, text };

    if (RAND_bytes(bytes, sizeof(bytes)) != 1) {
        return NULL;
    }

    ngx_encode_base64(&encoded, &(ngx_str_t){ sizeof(bytes), bytes });

    return json_pack("s+%", "whsec_", text, encoded.len);
}


ngx_int_t
sg_jobs_secret_get_or_set(sg_api_t *api)
{
    sg_str_t     given = sg_literal("");
    sg_reader_t *reader = &api->loader.reader;

    if (!sg_reader_object(reader, api->body, "secret")
        || !sg_reader_string(reader, api->body, "secret", &given)
        || (given.len && !sg_destination_secret(given, NULL)
            && !sg_reader_fail(reader, "secret",
                               "must be whsec_ and 24 to 64 bytes in Base64")))
    {
        return sg_api_invalid(api);
    }

    return sg_tasks_call(sg_api_store_call(api), "[ss%oi]", "secret",
                         sg_packed(api->workspace->id),
                         given.len ? json_pack("s%", sg_packed(given))
                                   : sg_webhook_secret_create(),
                         api->r->method == NGX_HTTP_POST);
}


ngx_int_t
sg_jobs_secret_show(sg_api_t *api)
{
    return sg_api_reply(
        api, NGX_HTTP_OK,
        json_pack("{sO}", "secret", json_array_get(api->store_call.result, 1)));
}
