#include "api/jobs/sg_webhook_secret.h"

#include <openssl/rand.h>

#include "api/sg_reply.h"
#include "core/base/sg_calendar.h"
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
    sg_str_t     given = sg_json_text(sg_reader_get(api->body, "secret"));
    sg_reader_t *reader = &api->loader.reader;

    if (!sg_reader_object(reader, api->body, "secret")
        || !sg_destination_check_secret(reader, api->body))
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


ngx_int_t
sg_jobs_secrets_list(sg_api_t *api)
{
    if (api->conf->redis == NULL) {
        return sg_api_reply(api, NGX_HTTP_OK, json_pack("{s[]}", "secrets"));
    }

    return sg_tasks_call(sg_api_store_call(api), "[ss%]", "secrets",
                         sg_packed(api->workspace->id));
}


ngx_int_t
sg_jobs_secrets_listed(sg_api_t *api)
{
    char    text[SG_TIME_TEXT_SIZE];
    size_t  i;
    int64_t until;
    json_t *secrets = json_array();

    for (i = 1; i < sg_api_result_count(api); i += 2) {
        until = sg_api_number(api, i + 1);

        if (json_array_append_new(
                secrets,
                json_pack("{ss% ss?}", "secret", sg_packed(sg_api_text(api, i)),
                          "until",
                          until ? sg_time_text(until / 1000, text) : NULL))
            != 0)
        {
            json_decref(secrets);
            return NGX_ERROR;
        }
    }

    return sg_api_reply(api, NGX_HTTP_OK,
                        json_pack("{so}", "secrets", secrets));
}


json_t *
sg_webhook_secrets_for_runner(sg_str_t words)
{
    json_t  *replaced = NULL;
    sg_str_t word, current = sg_str_cut(&words, ' ');

    while (words.len) {
        word = sg_str_cut(&words, ' ');
        replaced = replaced ? replaced : json_array();
        (void) json_array_append_new(replaced,
                                     json_pack("s%", sg_packed(word)));
    }

    return json_pack("{ss% so*}", "signing", sg_packed(current), "also_signing",
                     replaced);
}
