#include "runner/sg_webhook.h"

#include <time.h>

#include "jobs/sg_destination.h"


/* As Standard Webhooks has it: an HMAC of "id.timestamp.body", in Base64. */
static bool
sg_webhook_sign(sg_upload_t *u, const char *prefix, uint8_t *signature)
{
    bool        done;
    size_t      len;
    uint8_t     key[SG_WEBHOOK_KEY_SIZE], mac[EVP_MAX_MD_SIZE];
    EVP_PKEY   *pkey;
    EVP_MD_CTX *digest = EVP_MD_CTX_new();

    len = sg_destination_secret(
        sg_cstr(sg_task_text(u->turn->claim, "signing")), key);
    pkey = len ? EVP_PKEY_new_raw_private_key(EVP_PKEY_HMAC, NULL, key, len)
               : NULL;
    len = sizeof(mac);

    done = digest && pkey
           && EVP_DigestSignInit(digest, NULL, EVP_sha256(), NULL, pkey) == 1
           && EVP_DigestUpdate(digest, prefix, strlen(prefix)) == 1
           && sg_upload_measure(u, digest)
           && EVP_DigestSignFinal(digest, mac, &len) == 1
           && EVP_EncodeBlock(signature, mac, (int) len) > 0;

    EVP_MD_CTX_free(digest);
    EVP_PKEY_free(pkey);

    return done;
}


bool
sg_webhook_prepare(sg_upload_t *u)
{
    char           id[SG_TASK_ID_SIZE + 24], prefix[sizeof(id) + 24];
    uint8_t        signature[2 * EVP_MAX_MD_SIZE];
    long long      now = time(NULL), part = u->part;
    const char    *authorization = sg_upload_text(u, "secret.auth_header");
    sg_transfer_t *t = &u->turn->transfer;

    (void) snprintf(id, sizeof(id), "%s_%lld", sg_upload_text(u, "id"), part);
    (void) snprintf(prefix, sizeof(prefix), "%s.%lld.", id, now);

    if (!sg_webhook_sign(u, prefix, signature)) {
        return false;
    }

    sg_upload_begin(u, sg_upload_text(u, "secret.endpoint"));
    sg_transfer_set(t, CURLOPT_POST, 1L);
    sg_transfer_set(t, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t) u->size);

    sg_transfer_header(t, "Expect:");
    sg_transfer_header(t, "Webhook-Id: %s", id);
    sg_transfer_header(t, "Webhook-Timestamp: %lld", now);
    sg_transfer_header(t, "Webhook-Signature: v1,%s", signature);
    sg_transfer_header(t, "X-Snapshot-Id: %s", sg_upload_text(u, "batch"));
    sg_transfer_header(t, "X-Snapshot-Part: %lld", part);

    if (*authorization) {
        sg_transfer_header(t, "Authorization: %s", authorization);
    }

    return true;
}
