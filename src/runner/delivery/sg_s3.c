#include "runner/delivery/sg_s3.h"

#include <ctype.h>

#include "jobs/sg_destination.h"


#define SG_MAX_S3_WORD 64

/* The codes that come with a 4xx, but are not the fault of the request. */
#define SG_S3_PASSING                                                          \
    "RequestTimeout RequestTimeTooSkewed IncompleteBody BadDigest "            \
    "XAmzContentSHA256Mismatch SlowDown Throttling ThrottlingException "       \
    "KMS.ThrottlingException"

#define sg_s3_endpoint(u)                                                      \
    sg_destination_endpoint(sg_task_get((u)->lease->task, "secret"))


static bool
sg_s3_begin(sg_upload_t *u)
{
    /* A gate of 0.1.0 accepts such an endpoint, which would lose the name. */

    if (!sg_destination_takes_path(sg_s3_endpoint(u))) {
        sg_upload_fail(u, SG_UPLOAD_REFUSED,
                       "The endpoint must have no query and no fragment.");
        return false;
    }

    u->body.digests[0] = sg_allocated(EVP_MD_CTX_new());

    if (EVP_DigestInit(u->body.digests[0], EVP_sha256()) != 1) {
        sg_upload_fail(u, SG_UPLOAD_FAILED, "It cannot be signed.");
        return false;
    }

    return true;
}


/*
 * Adds each name of an escaped path after one slash, so that it is signed as it
 * is sent.
 */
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
    char        part[SG_NUMBER_SIZE + 2] = "";
    const char *name = sg_upload_text(u, "secret.filename.template");
    const char *format = sg_upload_text(u, "spec.format");

    sg_buffer_put(url, sg_s3_endpoint(u));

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

    if (sg_task_number(u->body.spec, "batch_size")) {
        (void) snprintf(part, sizeof(part), "_%05lld", (long long) u->part);
    }

    sg_buffer_put(url, part);
    sg_buffer_put(url, ".");
    sg_buffer_put(url, *format ? format : "json");
    sg_buffer_put(url, sg_task_flag(u->body.spec, "compress") ? ".gz" : "");
    sg_buffer_add(url, sg_str("", 1));
}


static void
sg_s3_open(sg_upload_t *u)
{
    char           provider[300], hex[SG_DIGEST_HEX_LEN + 1];
    sg_digest_t    sum = { 0 };
    sg_buffer_t    url = { 0 };
    sg_transfer_t *t = &u->transfer;
    const char    *region = sg_upload_text(u, "secret.region");
    json_t     *credentials = sg_task_get(u->lease->task, "secret.credentials");
    const char *token = sg_task_text(credentials, "aws-session-token");

    region = *region ? region : "us-east-1";
    (void) snprintf(provider, sizeof(provider), "aws:amz:%s:s3", region);

    sg_s3_url(u, region, &url);
    sg_upload_open(u, sg_allocated(url.failed ? NULL : url.data));
    sg_buffer_free(&url);

    t->misconfigured |= EVP_DigestFinal(u->body.digests[0], sum.byte, NULL)
                        != 1;
    sg_digest_hex(&sum, hex);

    sg_transfer_set(t, CURLOPT_CUSTOMREQUEST, "PUT");
    sg_transfer_set(t, CURLOPT_AWS_SIGV4, provider);
    sg_transfer_set(t, CURLOPT_USERNAME,
                    sg_task_text(credentials, "aws-access-key"));
    sg_transfer_set(t, CURLOPT_PASSWORD,
                    sg_task_text(credentials, "aws-secret-key"));
    sg_transfer_header(t, "x-amz-content-sha256: %s", hex);

    if (*token) {
        sg_transfer_header(t, "x-amz-security-token: %s", token);
    }
}


/*
 * The text comes from a customer's server, and goes into answers and logs.  So
 * it is dropped unless it is one short word.
 */
static sg_str_t
sg_s3_word(sg_str_t text)
{
    size_t i;

    for (i = 0; i < text.len; i++) {
        if (!isalnum(text.data[i])
            && !sg_str_has(sg_literal("._-"), text.data[i])) {
            return sg_literal("");
        }
    }

    return text.len <= SG_MAX_S3_WORD ? text : sg_literal("");
}


/* Returns the word that follows the tag in the answer's XML, or none. */
static sg_str_t
sg_s3_element(sg_transfer_t *t, const char *tag)
{
    sg_str_t       rest, xml = sg_view(t->answer.tail);
    const uint8_t *p = NULL;

    if (xml.len) {
        p = memmem(xml.data, xml.len, tag, strlen(tag));
    }

    if (p == NULL) {
        return sg_literal("");
    }

    p += strlen(tag);
    rest = sg_str(p, xml.data + xml.len - p);

    return sg_s3_word(sg_str_cut(&rest, '<'));
}


/* S3 answers 307 while the name of a new bucket spreads through its DNS. */
static bool
sg_s3_error_passes(long status, sg_str_t code)
{
    if (status >= 500) {
        return status != 501;
    }

    return status == 307 || status == 408 || status == 409 || status == 429
           || (code.len && sg_str_among(code, SG_S3_PASSING));
}


static void
sg_s3_judge(sg_upload_t *u)
{
    char           where[SG_MAX_S3_WORD + 32] = "";
    sg_transfer_t *t = &u->transfer;
    sg_str_t       code = sg_s3_element(t, "<Code>");
    sg_str_t       region = sg_s3_element(t, "<Region>");

    if (region.len == 0) {
        region = sg_s3_word(
            sg_cstr(sg_transfer_answer_header(t, "x-amz-bucket-region")));
    }

    if (region.len) {
        (void) snprintf(where, sizeof(where), " The bucket's region is %.*s.",
                        (int) region.len, region.data);
    }

    sg_upload_fail(u,
                   sg_s3_error_passes(t->status, code) ? SG_UPLOAD_FAILED
                                                       : SG_UPLOAD_REFUSED,
                   SG_ANSWERED "%s%.*s.%s", t->status, code.len ? ": " : "",
                   (int) code.len, code.data, where);
}


const sg_upload_protocol_t sg_s3 = {
    .begin = sg_s3_begin,
    .open = sg_s3_open,
    .judge = sg_s3_judge,
    .too_large = "The file is too large. Split it with batch_size.",
};
