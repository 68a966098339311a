#include "jobs/sg_destination.h"

#include <openssl/evp.h>

#include "core/inspect/sg_host.h"
#include "jobs/sg_task.h"


#define SG_MAX_TEXT 2048
#define SG_LOWER    "abcdefghijklmnopqrstuvwxyz0123456789-"
#define SG_PATH     SG_LOWER "ABCDEFGHIJKLMNOPQRSTUVWXYZ._/"
#define SG_SECRET   SG_PATH "+=!#$%&*?@^~"

static bool
sg_is_printable(sg_str_t text, uint8_t lowest)
{
    size_t i;

    for (i = 0; i < text.len && text.data[i] >= lowest && text.data[i] <= '~';
         i++) {
        /* void */
    }

    return i == text.len && text.len <= SG_MAX_TEXT;
}


bool
sg_destination_url(sg_reader_t *reader, json_t *object, const char *field)
{
    sg_host_t host;
    sg_str_t  url = sg_literal("http://a"), rest;

    if (!sg_reader_string(reader, object, field, &url)) {
        return false;
    }

    rest = url;

    return (sg_is_printable(url, '!')
            && sg_str_among(sg_str_cut(&rest, ':'), "http https")
            && sg_str_skip(&rest, sg_literal("//"))
            && sg_url_host(url, false, &host) <= SG_URL_PRIVATE)
           || sg_reader_fail(
               reader, field,
               "must be an http or https URL, in ASCII and without spaces");
}


bool
sg_destination_header(sg_reader_t *reader, json_t *object, const char *field)
{
    sg_str_t value = sg_literal("");

    return sg_reader_string(reader, object, field, &value)
           && (sg_is_printable(value, ' ')
               || sg_reader_fail(reader, field,
                                 "must be one line of printable ASCII"));
}


static bool
sg_destination_word(sg_reader_t *reader, json_t *object, const char *field,
                    const char *alphabet, const char *rule)
{
    sg_str_t word = sg_literal("a");

    return sg_reader_string(reader, object, field, &word)
           && ((word.len && word.len <= UINT8_MAX
                && strspn((const char *) word.data, alphabet) == word.len
                && !strstr((const char *) word.data, "..")
                && !strstr((const char *) word.data, "./"))
               || sg_reader_fail(reader, field, "must have 1 to 255 %s", rule));
}


static bool
sg_destination_s3(sg_reader_t *reader, json_t *deliver)
{
    bool    valid;
    size_t  mark;
    json_t *credentials = sg_reader_get(deliver, "credentials");

    if (!sg_reader_object(
            reader, deliver,
            "type filename endpoint region bucket directory credentials")
        || !sg_reader_require(reader, deliver, "bucket")
        || !sg_reader_require(reader, deliver, "credentials")
        || !sg_destination_url(reader, deliver, "endpoint")
        || !sg_destination_word(reader, deliver, "region", SG_LOWER,
                                "small letters, digits or hyphens")
        || !sg_destination_word(reader, deliver, "bucket", SG_LOWER ".",
                                "small letters, digits, hyphens or dots")
        || !sg_destination_word(reader, deliver, "directory", SG_PATH,
                                "letters, digits or characters of \"._-/\""))
    {
        return false;
    }

    mark = sg_reader_enter(reader, "credentials");

    valid = sg_reader_object(reader, credentials,
                             "aws-access-key aws-secret-key")
            && sg_reader_require(reader, credentials, "aws-access-key")
            && sg_reader_require(reader, credentials, "aws-secret-key")
            && sg_destination_word(reader, credentials, "aws-access-key",
                                   SG_SECRET, "characters of a key")
            && sg_destination_header(reader, credentials, "aws-secret-key");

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
            || !sg_destination_word(
                reader, filename, "template", SG_PATH,
                "letters, digits or characters of \"._-/\"")))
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


size_t
sg_destination_secret(sg_str_t secret, uint8_t key[SG_WEBHOOK_KEY_SIZE])
{
    int     len;
    uint8_t unwanted[SG_WEBHOOK_KEY_SIZE];

    if (!sg_str_skip(&secret, sg_literal("whsec_")) || secret.len < 32
        || secret.len > (size_t) SG_WEBHOOK_KEY_SIZE / 3 * 4
        || !sg_is_printable(secret, '!'))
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
