#include "runner/sg_upload.h"

#include <openssl/evp.h>
#include <stdlib.h>

#include "jobs/sg_destination.h"
#include "os/sg_clock.h"


#define SG_PIECE         65536
#define SG_SLOWEST_SPEED 100 /* bytes a millisecond */

#define sg_upload_text(u, path) sg_task_text((u)->turn->task, path)
#define sg_upload_timeout(u)                                                   \
    ((uint64_t) sg_task_number((u)->turn->task, "spec.timeout"))
#define sg_upload_fail(u, result, ...)                                         \
    ((void) snprintf((u)->error, sizeof((u)->error), __VA_ARGS__), result)


static size_t
sg_upload_read(char *buf, size_t size, size_t n, void *data)
{
    ssize_t      len;
    sg_upload_t *u = data;

    if (u->snapshot) {
        len = sg_snapshot_read(u->snapshot, (uint8_t *) buf, n);

        return len < 0 ? CURL_READFUNC_ABORT : (size_t) len;
    }

    n = n < u->notice.len - u->taken ? n : u->notice.len - u->taken;
    memcpy(buf, u->notice.data + u->taken, n);
    u->taken += n;

    return n;
}


/* Reads it once for a digest, which has to be sent first, and for its size. */
static bool
sg_upload_measure(sg_upload_t *u, EVP_MD_CTX *digest)
{
    char   piece[SG_PIECE];
    size_t len;

    while ((len = sg_upload_read(piece, 1, sizeof(piece), u))) {
        if (len == CURL_READFUNC_ABORT || !sg_turn_keep(u->turn)
            || EVP_DigestUpdate(digest, piece, len) != 1)
        {
            return false;
        }

        u->size += len;
    }

    if (u->snapshot) {
        sg_snapshot_rewind(u->snapshot);
    }

    u->taken = 0;

    return true;
}


/* The rule is applied to the very address that is connected to. */
static curl_socket_t
sg_upload_socket(void *data, curlsocktype purpose, struct curl_sockaddr *to)
{
    sg_upload_t *u = data;
    sg_address_t address = sg_address_of(&to->addr);

    if (!sg_destination_allowed(&address,
                                sg_task_get(u->turn->task, "spec.allow"))) {
        u->refused = true;
        return CURL_SOCKET_BAD;
    }

    u->allowed = true;

    return socket(to->family, to->socktype | SOCK_CLOEXEC, to->protocol);
}


static void
sg_upload_begin(sg_upload_t *u, const char *url)
{
    sg_transfer_t *t = &u->turn->transfer;

    sg_transfer_begin(
        t, url,
        (int64_t) (2 * sg_upload_timeout(u) + u->size / SG_SLOWEST_SPEED));
    t->most = SG_PIECE;

    sg_transfer_set(t, CURLOPT_OPENSOCKETFUNCTION, sg_upload_socket);
    sg_transfer_set(t, CURLOPT_OPENSOCKETDATA, u);
    sg_transfer_set(t, CURLOPT_FORBID_REUSE, 1L);
    sg_transfer_set(t, CURLOPT_READFUNCTION, sg_upload_read);
    sg_transfer_set(t, CURLOPT_READDATA, u);

    sg_transfer_header(t, "Content-Type: %s",
                       u->snapshot == NULL     ? "application/json"
                       : u->snapshot->compress ? "application/gzip"
                                               : sg_snapshot_type(u->snapshot));
}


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


static bool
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


/* Adds each name of a path after one slash, so that it is signed as it is sent. */
static void
sg_s3_path(sg_buffer_t *url, const char *path)
{
    sg_str_t name, rest = sg_cstr(path);

    while (rest.len) {
        name = sg_str_cut(&rest, '/');

        if (name.len && !sg_str_eq(name, sg_literal("."))) {
            sg_buffer_put(url, "/");
            sg_buffer_add(url, name);
        }
    }
}


static void
sg_s3_url(sg_upload_t *u, const char *region, sg_buffer_t *url)
{
    char        part[24] = "";
    const char *name = sg_upload_text(u, "secret.filename.template");
    const char *format = sg_upload_text(u, "spec.format");

    sg_buffer_put(url, sg_upload_text(u, "secret.endpoint"));

    if (url->len == 0) {
        sg_buffer_put(url, "https://s3.");
        sg_buffer_put(url, region);
        sg_buffer_put(url, ".amazonaws.com");
    }

    url->len -= url->len && url->data[url->len - 1] == '/';

    sg_s3_path(url, sg_upload_text(u, "secret.bucket"));
    sg_s3_path(url, sg_upload_text(u, "secret.directory"));
    sg_s3_path(url,
               name[strspn(name, "./")] ? name : sg_upload_text(u, "batch"));

    if (sg_task_number(u->turn->task, "spec.batch_size")) {
        (void) snprintf(part, sizeof(part), "_%05lld", (long long) u->part);
    }

    sg_buffer_put(url, part);
    sg_buffer_put(url, ".");
    sg_buffer_put(url, *format ? format : "json");
    sg_buffer_put(url, u->snapshot->compress ? ".gz" : "");
    sg_buffer_add(url, sg_str("", 1));
}


static bool
sg_s3_prepare(sg_upload_t *u)
{
    bool           measured;
    char           provider[300], hex[SG_DIGEST_HEX_LEN + 1];
    EVP_MD_CTX    *digest = EVP_MD_CTX_new();
    sg_digest_t    sum;
    sg_buffer_t    url = { 0 };
    const char    *region = sg_upload_text(u, "secret.region");
    sg_transfer_t *t = &u->turn->transfer;

    measured = digest && EVP_DigestInit(digest, EVP_sha256()) == 1
               && sg_upload_measure(u, digest)
               && EVP_DigestFinal(digest, sum.byte, NULL) == 1;
    EVP_MD_CTX_free(digest);

    if (!measured) {
        return false;
    }

    region = *region ? region : "us-east-1";
    (void) snprintf(provider, sizeof(provider), "aws:amz:%s:s3", region);
    sg_digest_hex(&sum, hex);
    sg_s3_url(u, region, &url);

    sg_upload_begin(u, url.failed ? NULL : (char *) url.data);
    sg_buffer_free(&url);

    sg_transfer_set(t, CURLOPT_UPLOAD, 1L);
    sg_transfer_set(t, CURLOPT_INFILESIZE_LARGE, (curl_off_t) u->size);
    sg_transfer_set(t, CURLOPT_AWS_SIGV4, provider);
    sg_transfer_set(t, CURLOPT_USERNAME,
                    sg_upload_text(u, "secret.credentials.aws-access-key"));
    sg_transfer_set(t, CURLOPT_PASSWORD,
                    sg_upload_text(u, "secret.credentials.aws-secret-key"));
    sg_transfer_header(t, "x-amz-content-sha256: %s", hex);

    return true;
}


#define sg_upload_is_stalled(u) (sg_now() - (u)->moved >= sg_upload_timeout(u))


static bool
sg_upload_goes_on(void *data)
{
    curl_off_t   sent = 0;
    sg_upload_t *u = data;

    (void) curl_easy_getinfo(u->turn->transfer.curl, CURLINFO_SIZE_UPLOAD_T,
                             &sent);

    if (sent > u->sent) {
        u->sent = sent;
        u->moved = sg_now();
    }

    return !sg_upload_is_stalled(u) && sg_turn_keep(u->turn)
           && !u->turn->cancelled;
}


static sg_upload_e
sg_upload_judge(sg_upload_t *u, CURLcode rc, bool s3)
{
    long status = u->turn->transfer.status;

    (void) curl_easy_getinfo(u->turn->transfer.curl, CURLINFO_SIZE_UPLOAD_T,
                             &u->sent);

    if (status / 100 == 2) {
        return (uint64_t) u->sent == u->size
                   ? SG_UPLOAD_SENT
                   : sg_upload_fail(u, SG_UPLOAD_FAILED,
                                    "The destination did not take all of it.");
    }

    if (status >= 300) {
        return sg_upload_fail(u,
                              s3
                                      && (status < 400 || status == 401
                                          || status == 403 || status == 404)
                                  ? SG_UPLOAD_HOPELESS
                                  : SG_UPLOAD_FAILED,
                              "The destination answered with status %ld.",
                              status);
    }

    if (u->refused && !u->allowed) {
        return sg_upload_fail(u, SG_UPLOAD_HOPELESS,
                              "The destination has a private address.");
    }

    return sg_upload_fail(u, SG_UPLOAD_FAILED, "%s.",
                          rc == CURLE_OPERATION_TIMEDOUT
                                  || sg_upload_is_stalled(u)
                              ? "The destination did not answer in time"
                              : curl_easy_strerror(rc));
}


sg_upload_e
sg_upload(sg_upload_t *u)
{
    bool s3 = sg_task_is(u->turn->task, "spec.type", "s3");

    if (!(s3 ? sg_s3_prepare(u) : sg_webhook_prepare(u))) {
        return sg_upload_fail(u, SG_UPLOAD_FAILED, "It cannot be signed.");
    }

    u->moved = sg_now();

    return sg_upload_judge(
        u, sg_transfer_run(&u->turn->transfer, sg_upload_goes_on, u), s3);
}
