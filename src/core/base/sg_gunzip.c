#include "core/base/sg_gunzip.h"


#define SG_GZIP_WINDOW (MAX_WBITS + 16)


bool
sg_gunzip(sg_gunzip_t *gunzip, sg_str_t piece, size_t max, sg_gunzip_pt take,
          void *data)
{
    int       rc;
    uint8_t   plain[16384];
    z_stream *stream = &gunzip->stream;

    if (!gunzip->started && inflateInit2(stream, SG_GZIP_WINDOW) != Z_OK) {
        return false;
    }

    gunzip->started = true;

    stream->next_in = (uint8_t *) piece.data;
    stream->avail_in = piece.len;

    do {
        stream->next_out = plain;
        stream->avail_out = sizeof(plain);

        rc = inflate(stream, Z_NO_FLUSH);

        take(data, sg_str(plain, sizeof(plain) - stream->avail_out));

        if (stream->total_out > max) {
            return false;
        }

    } while (rc == Z_OK && stream->avail_out == 0);

    return (rc == Z_OK || rc == Z_BUF_ERROR || rc == Z_STREAM_END)
           && stream->avail_in == 0;
}


void
sg_gunzip_free(sg_gunzip_t *gunzip)
{
    if (gunzip->started) {
        (void) inflateEnd(&gunzip->stream);
        gunzip->started = false;
    }
}
