#include "runner/delivery/sg_webhook.h"

#include <time.h>

#include "jobs/sg_destination.h"


#define SG_WEBHOOK_ID_SIZE (SG_TASK_ID_SIZE + SG_NUMBER_SIZE + 2)


/* An event has an id of its own.  A file has its delivery's, and its number. */
static const char *
sg_webhook_id(sg_upload_t *u, char buf[SG_WEBHOOK_ID_SIZE])
{
    if (sg_task_get(u->lease->task, "spec.event")) {
        return sg_upload_text(u, "spec.event.id");
    }

    (void) snprintf(buf, SG_WEBHOOK_ID_SIZE, "%s_%lld", u->lease->id,
                    (long long) u->part);

    return buf;
}


/* Begins an HMAC of "ID.TIMESTAMP.BODY".  Returns NULL for a bad secret. */
static EVP_MD_CTX *
sg_webhook_begin_signature(sg_upload_t *u, json_t *secret)
{
    char        id[SG_WEBHOOK_ID_SIZE];
    char        prefix[SG_WEBHOOK_ID_SIZE + SG_NUMBER_SIZE + 2];
    uint8_t     bytes[SG_WEBHOOK_KEY_SIZE];
    size_t      len = sg_destination_secret(sg_json_text(secret), bytes);
    EVP_PKEY   *key;
    EVP_MD_CTX *digest;

    if (len == 0) {
        return NULL;
    }

    (void) snprintf(prefix, sizeof(prefix), "%s.%lld.", sg_webhook_id(u, id),
                    (long long) u->timestamp);

    key = EVP_PKEY_new_raw_private_key(EVP_PKEY_HMAC, NULL, bytes, len);
    digest = sg_allocated(EVP_MD_CTX_new());

    if (key == NULL
        || EVP_DigestSignInit(digest, NULL, EVP_sha256(), NULL, key) != 1
        || EVP_DigestUpdate(digest, prefix, strlen(prefix)) != 1)
    {
        EVP_MD_CTX_free(digest);
        digest = NULL;
    }

    EVP_PKEY_free(key);

    return digest;
}


static bool
sg_webhook_begin(sg_upload_t *u)
{
    size_t  i;
    json_t *secret = json_object_get(u->lease->claim, "signing");
    json_t *replaced = json_object_get(u->lease->claim, "also_signing");

    u->timestamp = time(NULL);

    for (i = 0; i == 0 || (secret && i < SG_MAX_DIGESTS); i++) {
        u->body.digests[i] = sg_webhook_begin_signature(u, secret);

        if (u->body.digests[i] == NULL) {
            sg_upload_fail(u, SG_UPLOAD_FAILED, "It cannot be signed.");
            return false;
        }

        secret = json_array_get(replaced, i);
    }

    return true;
}


/* The header has a space before each signature. */
static void
sg_webhook_sign(sg_upload_t *u)
{
    size_t   i, len;
    uint8_t  mac[SG_DIGEST_SIZE], text[SG_MAX_DIGESTS * 2 * SG_DIGEST_SIZE];
    uint8_t *p = text;

    for (i = 0; i < SG_MAX_DIGESTS && u->body.digests[i]; i++) {
        len = sizeof(mac);

        if (EVP_DigestSignFinal(u->body.digests[i], mac, &len) != 1) {
            u->transfer.misconfigured = true;
            return;
        }

        p = sg_put(p, sg_literal(" v1,"));
        p += EVP_EncodeBlock(p, mac, (int) len);
    }

    sg_transfer_header(&u->transfer, "Webhook-Signature:%.*s", (int) (p - text),
                       text);
}


static void
sg_webhook_open(sg_upload_t *u)
{
    char           id[SG_WEBHOOK_ID_SIZE];
    const char    *authorization = sg_upload_text(u, "secret.auth_header");
    sg_transfer_t *t = &u->transfer;

    sg_upload_open(u, sg_upload_text(u, "secret.endpoint"));

    sg_transfer_header(t, "Expect:");
    sg_transfer_header(t, "Webhook-Id: %s", sg_webhook_id(u, id));
    sg_transfer_header(t, "Webhook-Timestamp: %lld", (long long) u->timestamp);
    sg_webhook_sign(u);

    if (*sg_upload_text(u, "batch")) {
        sg_transfer_header(t, "X-Snapshot-Id: %s", sg_upload_text(u, "batch"));
        sg_transfer_header(t, "X-Snapshot-Part: %lld", (long long) u->part);
    }

    if (*authorization) {
        sg_transfer_header(t, "Authorization: %s", authorization);
    }
}


/* With 410, a receiver says that it wants no more. */
static void
sg_webhook_judge(sg_upload_t *u)
{
    long status = u->transfer.status;

    sg_upload_fail(u, status == 410 ? SG_UPLOAD_REFUSED : SG_UPLOAD_FAILED,
                   SG_ANSWERED ".", status);
}


const sg_upload_protocol_t sg_webhook = {
    .begin = sg_webhook_begin,
    .open = sg_webhook_open,
    .judge = sg_webhook_judge,
    .too_large = "It is too large for a webhook. " SG_USE_STORAGE,
};
