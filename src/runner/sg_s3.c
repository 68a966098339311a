#include "runner/sg_s3.h"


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


bool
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
