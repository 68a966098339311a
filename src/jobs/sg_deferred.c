#include "jobs/sg_deferred.h"

#include <errno.h>
#include <openssl/evp.h>
#include <stdlib.h>
#include <sys/param.h>
#include <zlib.h>

#include "jobs/sg_task.h"


#define SG_DEFERRED_VERSION 1

#define sg_byte_of(index)  ((size_t) (index) / 4)
#define sg_shift_of(index) ((index) % 4 * 2)


static bool
sg_deferred_grow(sg_deferred_t *deferred, size_t size)
{
    uint8_t *bits = realloc(deferred->bits, size);

    if (bits == NULL) {
        return false;
    }

    memset(bits + deferred->size, 0, size - deferred->size);
    deferred->bits = bits;
    deferred->size = size;

    return true;
}


static bool
sg_deferred_decode(sg_deferred_t *deferred, sg_str_t text)
{
    int      len, result = Z_DATA_ERROR;
    uLongf   size = deferred->size;
    uint8_t *packed = malloc(text.len + 1);

    if (packed == NULL) {
        return false;
    }

    len = EVP_DecodeBlock(packed, text.data, (int) text.len);

    if (len > 0) {
        result = uncompress(deferred->bits, &size, packed, len);
    }

    free(packed);
    errno = result == Z_MEM_ERROR ? ENOMEM : EBADMSG;

    return result == Z_OK;
}


bool
sg_deferred_load(sg_deferred_t *deferred, json_t *state, int64_t total)
{
    size_t  i;
    json_t *field = json_object_get(state, SG_DEFERRED_FIELD);

    *deferred = (sg_deferred_t){ 0 };

    if (field == NULL) {
        return true;
    }

    errno = EBADMSG;

    if (sg_task_number(field, "version") != SG_DEFERRED_VERSION || total < 1
        || total > 1 << SG_INPUT_INDEX_BITS
        || !sg_deferred_grow(deferred, sg_byte_of(total - 1) + 1)
        || !sg_deferred_decode(deferred,
                               sg_cstr(sg_task_text(field, "inputs"))))
    {
        return false;
    }

    for (i = 0; i < deferred->size; i++) {
        deferred->count += __builtin_popcount(
            (deferred->bits[i] | deferred->bits[i] >> 1) & 0x55);
    }

    errno = EBADMSG;

    return sg_deferred_next(deferred, MAX(sg_task_number(state, "next"), 0))
               == -1
           && sg_deferred_next(deferred, total) == -1;
}


bool
sg_deferred_save(const sg_deferred_t *deferred, json_t *state)
{
    bool     saved;
    size_t   size = deferred->size;
    uLongf   len = compressBound(size);
    uint8_t *packed, *text;

    if (deferred->count == 0) {
        (void) json_object_del(state, SG_DEFERRED_FIELD);
        return true;
    }

    while (deferred->bits[size - 1] == 0) {
        size--;
    }

    packed = malloc(len);
    text = malloc(2 * len);

    saved = packed && text
            && compress(packed, &len, deferred->bits, size) == Z_OK
            && EVP_EncodeBlock(text, packed, (int) len) > 0
            && json_object_set_new(state, SG_DEFERRED_FIELD,
                                   json_pack("{si ss}", "version",
                                             SG_DEFERRED_VERSION, "inputs",
                                             (char *) text))
                   == 0;

    free(packed);
    free(text);

    return saved;
}


void
sg_deferred_free(sg_deferred_t *deferred)
{
    free(deferred->bits);
    *deferred = (sg_deferred_t){ 0 };
}


int
sg_deferred_attempts(const sg_deferred_t *deferred, int64_t index)
{
    if (sg_byte_of(index) >= deferred->size) {
        return -1;
    }

    return (deferred->bits[sg_byte_of(index)] >> sg_shift_of(index) & 3) - 1;
}


int64_t
sg_deferred_next(const sg_deferred_t *deferred, int64_t index)
{
    for (; sg_byte_of(index) < deferred->size; index++) {
        if (deferred->bits[sg_byte_of(index)] == 0) {
            index |= 3;

        } else if (sg_deferred_has(deferred, index)) {
            return index;
        }
    }

    return -1;
}


bool
sg_deferred_add(sg_deferred_t *deferred, int64_t index, int attempts)
{
    size_t at = sg_byte_of(index);

    if (at >= deferred->size && !sg_deferred_grow(deferred, at + 256)) {
        return false;
    }

    attempts = MIN(MAX(attempts, 0), SG_MAX_DEFERRED_ATTEMPTS);
    deferred->bits[at] |= (attempts + 1) << sg_shift_of(index);
    deferred->count++;

    return true;
}


void
sg_deferred_remove(sg_deferred_t *deferred, int64_t index)
{
    if (sg_deferred_has(deferred, index)) {
        deferred->bits[sg_byte_of(index)] &= ~(3 << sg_shift_of(index));
        deferred->count--;
    }
}
