#include "jobs/sg_destination.h"

#include <openssl/evp.h>
#include <stdio.h>

#include "core/accounts/sg_webhook_url.h"
#include "core/base/sg_buffer.h"
#include "jobs/sg_task.h"


#define SG_MAX_TEXT  2048
#define SG_MAX_TOKEN 8192
#define SG_MAX_WORD  255

#define SG_LOWER  "abcdefghijklmnopqrstuvwxyz0123456789-"
#define SG_NAME   SG_LOWER "ABCDEFGHIJKLMNOPQRSTUVWXYZ._"
#define SG_SECRET SG_NAME "/+=!#$%&*?@^~"

/*
 * A runner of 0.1.0 would leave a session token out, and give up at S3's 403.
 * It cannot connect to this endpoint, and so leaves the delivery for later.
 */
#define SG_NEWER_RUNNER "newer-runner://needed"


static bool
sg_is_printable(sg_str_t text, uint8_t lowest, size_t max)
{
    size_t i;

    for (i = 0; i < text.len; i++) {
        if (text.data[i] < lowest || text.data[i] > '~') {
            return false;
        }
    }

    return text.len <= max;
}


bool
sg_destination_url(sg_reader_t *reader, json_t *object, const char *field)
{
    sg_str_t url = sg_literal("http://a");

    return sg_reader_string(reader, object, field, &url)
           && (sg_webhook_url_valid(url)
               || sg_reader_fail(reader, field,
                                 "must be " SG_WEBHOOK_URL_RULE));
}


bool
sg_destination_header(sg_reader_t *reader, json_t *object, const char *field)
{
    sg_str_t value = sg_literal("");

    return sg_reader_string(reader, object, field, &value)
           && (sg_is_printable(value, ' ', SG_MAX_TEXT)
               || sg_reader_fail(reader, field,
                                 "must be one line of printable ASCII"));
}


/* A leading dot is refused, since "." and ".." would vanish from a URL. */
static bool
sg_destination_word(sg_reader_t *reader, json_t *object, const char *field,
                    const char *alphabet, const char *rule)
{
    sg_str_t word = sg_literal("a");

    return sg_reader_string(reader, object, field, &word)
           && ((word.len && word.len <= SG_MAX_WORD && word.data[0] != '.'
                && strspn((const char *) word.data, alphabet) == word.len)
               || sg_reader_fail(reader, field, "must have 1 to %d %s",
                                 SG_MAX_WORD, rule));
}


/*
 * Braces are refused because Bright Data fills in "{[name]}".  Taken as text,
 * it would make each delivery overwrite the one before.
 */
static bool
sg_destination_path(sg_reader_t *reader, json_t *object, const char *field)
{
    size_t   i;
    sg_str_t path = sg_literal("a");

    if (!sg_reader_string(reader, object, field, &path)) {
        return false;
    }

    if (path.len == 0 || path.len > SG_MAX_WORD) {
        return sg_reader_fail(reader, field, "must have 1 to %d bytes",
                              SG_MAX_WORD);
    }

    for (i = 0; i < path.len; i++) {
        if (path.data[i] < ' '
            || sg_str_has(sg_literal("{}\\\x7f"), path.data[i])) {
            return sg_reader_fail(
                reader, field,
                "must have no brace, backslash or control character");
        }
    }

    while (path.len) {
        if (sg_str_eq(sg_str_cut(&path, '/'), sg_literal(".."))) {
            return sg_reader_fail(reader, field, "must have no part \"..\"");
        }
    }

    return true;
}


static bool
sg_destination_credentials(sg_reader_t *reader, json_t *credentials)
{
    sg_str_t token = sg_literal("");

    return sg_reader_object(reader, credentials,
                            "aws-access-key aws-secret-key aws-session-token")
           && sg_reader_require(reader, credentials, "aws-access-key")
           && sg_reader_require(reader, credentials, "aws-secret-key")
           && sg_destination_word(reader, credentials, "aws-access-key",
                                  SG_SECRET, "characters of a key")
           && sg_destination_header(reader, credentials, "aws-secret-key")
           && sg_reader_string(reader, credentials, "aws-session-token", &token)
           && (sg_is_printable(token, '!', SG_MAX_TOKEN)
               || sg_reader_fail(
                   reader, "aws-session-token",
                   "must have %d characters at most, in ASCII and without spaces",
                   SG_MAX_TOKEN));
}


static bool
sg_destination_s3(sg_reader_t *reader, json_t *deliver)
{
    bool   valid;
    size_t mark;

    if (!sg_reader_object(
            reader, deliver,
            "type filename endpoint region bucket directory credentials")
        || !sg_reader_require(reader, deliver, "bucket")
        || !sg_reader_require(reader, deliver, "credentials")
        || !sg_destination_url(reader, deliver, "endpoint")
        || !sg_destination_word(reader, deliver, "region", SG_LOWER,
                                "small letters, digits or hyphens")
        || !sg_destination_word(
            reader, deliver, "bucket", SG_NAME,
            "letters, digits or characters of \"._-\", and no dot first")
        || !sg_destination_path(reader, deliver, "directory"))
    {
        return false;
    }

    if (!sg_destination_takes_path(sg_task_text(deliver, "endpoint"))) {
        return sg_reader_fail(reader, "endpoint",
                              "must have no query and no fragment");
    }

    mark = sg_reader_enter(reader, "credentials");
    valid = sg_destination_credentials(reader,
                                       sg_reader_get(deliver, "credentials"));
    sg_reader_leave(reader, mark);

    return valid;
}


bool
sg_destination_check(sg_reader_t *reader, json_t *deliver)
{
    size_t  mark = sg_reader_enter(reader, "filename");
    json_t *filename = sg_reader_get(deliver, "filename");

    if (filename
        && (!sg_reader_object(reader, filename, "template extension")
            || !sg_destination_path(reader, filename, "template")))
    {
        return false;
    }

    sg_reader_leave(reader, mark);

    if (sg_task_is(deliver, "type", "s3")) {
        return sg_destination_s3(reader, deliver);
    }

    return (sg_task_is(deliver, "type", "webhook")
            || sg_reader_fail(reader, "type", "must be webhook or s3"))
           && sg_reader_object(reader, deliver,
                               "type filename endpoint auth_header")
           && sg_reader_require(reader, deliver, "endpoint")
           && sg_destination_url(reader, deliver, "endpoint")
           && sg_destination_header(reader, deliver, "auth_header");
}


/*
 * SigV4 signs a path in which every byte but "/" and the unreserved ones is
 * %XX, in capitals.  libcurl signs such a path as it is in all its versions,
 * while they differ over any other.
 */
static bool
sg_destination_escape(json_t *object, const char *field)
{
    bool        done;
    char        escape[4];
    size_t      i;
    sg_str_t    path = sg_json_text(sg_reader_get(object, field));
    sg_buffer_t text = { 0 };

    if (path.len == 0) {
        return true;
    }

    for (i = 0; i < path.len; i++) {
        if (sg_str_has(sg_literal(SG_NAME "~/"), path.data[i])) {
            sg_buffer_add(&text, sg_str(path.data + i, 1));

        } else {
            (void) snprintf(escape, sizeof(escape), "%%%02X", path.data[i]);
            sg_buffer_put(&text, escape);
        }
    }

    done = !text.failed
           && json_object_set_new(object, field,
                                  json_stringn((char *) text.data, text.len))
                  == 0;
    sg_buffer_free(&text);

    return done;
}


json_t *
sg_destination_stored(json_t *deliver)
{
    json_t *stored = json_deep_copy(deliver);
    bool    done = sg_destination_escape(stored, "directory")
                && sg_destination_escape(sg_reader_get(stored, "filename"),
                                         "template");

    if (done && *sg_task_text(deliver, "credentials.aws-session-token")) {
        done = json_object_update_new(
                   stored, json_pack("{ss ss}", "server",
                                     sg_task_text(deliver, "endpoint"),
                                     "endpoint", SG_NEWER_RUNNER))
               == 0;
    }

    if (!done) {
        json_decref(stored);
        return NULL;
    }

    return stored;
}


const char *
sg_destination_endpoint(json_t *stored)
{
    return sg_task_text(stored, sg_reader_get(stored, "server") ? "server"
                                                                : "endpoint");
}


size_t
sg_destination_secret(sg_str_t secret, uint8_t key[SG_WEBHOOK_KEY_SIZE])
{
    int     len;
    uint8_t unwanted[SG_WEBHOOK_KEY_SIZE];

    if (!sg_str_skip(&secret, sg_literal("whsec_")) || secret.len < 32
        || secret.len > (size_t) SG_WEBHOOK_KEY_SIZE / 3 * 4
        || !sg_is_printable(secret, '!', SG_MAX_TEXT))
    {
        return 0;
    }

    len = EVP_DecodeBlock(key ? key : unwanted, secret.data, (int) secret.len);

    if (len < 0) {
        return 0;
    }

    return len - (secret.data[secret.len - 1] == '=')
           - (secret.data[secret.len - 2] == '=');
}


bool
sg_destination_check_secret(sg_reader_t *reader, json_t *object)
{
    sg_str_t secret = sg_literal("");

    return sg_reader_string(reader, object, "secret", &secret)
           && (secret.len == 0 || sg_destination_secret(secret, NULL)
               || sg_reader_fail(
                   reader, "secret",
                   "must be whsec_ and 24 to 64 bytes in Base64"));
}


bool
sg_destination_allowed(const sg_address_t *address, json_t *allow)
{
    size_t    i;
    json_t   *text;
    sg_cidr_t cidr;

    json_array_foreach(allow, i, text)
    {
        if (sg_cidr_parse(sg_json_text(text), &cidr) == NULL
            && sg_cidrs_contain(&(sg_cidrs_t){ 1, &cidr }, address))
        {
            return true;
        }
    }

    return !sg_address_is_private(address);
}
