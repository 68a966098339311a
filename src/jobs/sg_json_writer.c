#include "jobs/sg_json_writer.h"

#include <openssl/evp.h>


/*
 * Strings are encoded this many bytes at a time.  It is a multiple of three, so
 * that only the last piece of Base64 has padding.
 */
#define SG_PIECE 3072


typedef size_t (*sg_encode_pt)(uint8_t *out, sg_str_t piece);


void
sg_json_write(sg_json_writer_t *writer, sg_str_t text)
{
    if (text.len && !writer->failed) {
        writer->failed = fwrite_unlocked(text.data, 1, text.len, writer->file)
                         != text.len;
        writer->written += text.len;
    }
}


static void
sg_json_write_encoded(sg_json_writer_t *writer, sg_str_t text,
                      sg_encode_pt encode)
{
    size_t  at, len;
    uint8_t out[SG_PIECE * SG_LONGEST_ESCAPE];

    sg_json_write_literal(writer, "\"");

    for (at = 0; at < text.len && !writer->failed; at += len) {
        len = text.len - at < SG_PIECE ? text.len - at : SG_PIECE;
        sg_json_write(writer,
                      sg_str(out, encode(out, sg_str(text.data + at, len))));
    }

    sg_json_write_literal(writer, "\"");
}


static size_t
sg_encode_escapes(uint8_t *out, sg_str_t piece)
{
    /* What follows the backslash, for each byte that needs one. */
    static const uint8_t escapes[256] = "uuuuuuuubtnufruuuuuuuuuuuuuuuuuu"
                                        "\0\0\"\0\0\0\0\0\0\0\0\0\0\0\0\0"
                                        "\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0"
                                        "\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0"
                                        "\0\0\0\0\0\0\0\0\0\0\0\0\\";

    size_t  i;
    uint8_t ch, *p = out;

    for (i = 0; i < piece.len; i++) {
        ch = piece.data[i];

        if (escapes[ch] == 0) {
            *p++ = ch;
            continue;
        }

        *p++ = '\\';
        *p++ = escapes[ch];

        if (escapes[ch] == 'u') {
            p = sg_put(p, sg_literal("00"));
            *p++ = '0' + (ch >> 4);
            *p++ = "0123456789ABCDEF"[ch & 0xf];
        }
    }

    return p - out;
}


void
sg_json_write_string(sg_json_writer_t *writer, sg_str_t text)
{
    sg_json_write_encoded(writer, text, sg_encode_escapes);
}


static size_t
sg_encode_base64(uint8_t *out, sg_str_t piece)
{
    return EVP_EncodeBlock(out, piece.data, (int) piece.len);
}


void
sg_json_write_base64(sg_json_writer_t *writer, sg_str_t bytes)
{
    sg_json_write_encoded(writer, bytes, sg_encode_base64);
}
