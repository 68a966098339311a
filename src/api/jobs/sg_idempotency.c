#include "api/jobs/sg_idempotency.h"

#include "api/sg_reply.h"
#include "gate/request/sg_header.h"
#include "gate/request/sg_request.h"
#include "nginx_hooks/sg_debug.h"


#define SG_KEY_HEADER "Idempotency-Key"


ngx_int_t
sg_idempotency_read(sg_api_t *api, sg_idempotency_t *idempotency)
{
    char             hex[SG_DIGEST_HEX_LEN + 1];
    sg_header_walk_t walk = sg_header_walk(&api->r->headers_in.headers);
    ngx_table_elt_t *h = sg_header_next(&walk, sg_literal(SG_KEY_HEADER));

    if (h == NULL && api->r->method != NGX_HTTP_PUT) {
        return NGX_OK;
    }

    sg_digest_hex(&sg_request_find(api->r)->key->digest, hex);
    ngx_memcpy(idempotency->receipt.caller, hex, SG_RECEIPT_CALLER_LEN);

    if (h && sg_receipt_key(sg_view(h->value), idempotency->key)
        && sg_header_next(&walk, sg_literal(SG_KEY_HEADER)) == NULL)
    {
        return NGX_OK;
    }

    (void) sg_reader_fail(
        &api->loader.reader, SG_KEY_HEADER,
        "must be given once, with 1 to %d characters of printable ASCII",
        SG_MAX_RECEIPT_KEY);

    return sg_api_invalid(api);
}


bool
sg_idempotency_digest(sg_api_t *api, sg_idempotency_t *idempotency,
                      EVP_MD_CTX *inputs, json_t *deliver)
{
    bool        done;
    char       *text, hex[SG_DIGEST_HEX_LEN + 1];
    json_t     *options = json_copy(api->options);
    sg_digest_t digest;

    (void) json_object_del(options, "ignored");

    done = json_object_update_new(
               options, json_pack("{sO sO*}", "dataset_id",
                                  sg_task_get(api->task, "spec.dataset"),
                                  "deliver", deliver))
           == 0;
    text = json_dumps(options, JSON_COMPACT | JSON_SORT_KEYS);

    done = done && text && EVP_DigestUpdate(inputs, text, strlen(text))
           && EVP_DigestFinal_ex(inputs, digest.byte, NULL);

    if (done) {
        sg_digest_hex(&digest, hex);
        ngx_memcpy(idempotency->request, hex, SG_RECEIPT_HASH_LEN);
    }

    free(text);
    json_decref(options);

    return done;
}


ngx_int_t
sg_idempotency_repeat(sg_api_t *api, sg_idempotency_t *idempotency)
{
    const char *batch = idempotency->receipt.batch;

    sg_debug(api->r->connection->log, "the Idempotency-Key has made job %s",
             batch);

    if (strcmp(idempotency->request, idempotency->receipt.request) != 0) {
        return sg_api_fail(api, SG_IDEMPOTENCY_MISMATCH, NULL);
    }

    api->id = sg_cstr(batch);
    api->id.data = sg_arena_copy(&api->arena, api->id.data, api->id.len);

    return api->id.data ? NGX_OK : NGX_ERROR;
}
