#include "runner/sites/sg_input_index.h"

#include <jansson.h>
#include <openssl/rand.h>

#include "core/base/sg_digest.h"
#include "core/inspect/sg_host.h"
#include "core/json/sg_json_text.h"
#include "core/json/sg_reader.h"
#include "runner/loop/sg_memory.h"


uint32_t
sg_name_hash(sg_str_t domain)
{
    uint32_t hash = (uint32_t) sg_fingerprint(0, domain);

    return hash ? hash : 1;
}


void
sg_input_index_init(sg_input_index_t *index, int64_t total)
{
    *index = (sg_input_index_t){
        .inputs = sg_new_array(sg_indexed_input_t, total + 1),
        .hosts = sg_new_array(sg_host_names_t, total),
        .table = sg_new_array(uint32_t, 2 * total),
        .total = total,
    };

    (void) RAND_bytes((uint8_t *) &index->seed, sizeof(index->seed));
}


/* All inputs whose URL has no host share the empty one. */
static void
sg_input_host(sg_str_t input, sg_host_t *host)
{
    json_t  *decoded = NULL;
    sg_str_t value = sg_json_at(input, sg_literal("url"));
    sg_str_t url = sg_json_bare(value);

    if (sg_str_has(url, '\\')) {
        decoded = json_loadb((const char *) value.data, value.len,
                             JSON_DECODE_ANY, NULL);
        url = sg_json_text(decoded);
    }

    if (url.len == 0 || sg_url_host(url, false, host) == SG_URL_MALFORMED) {
        host->len = 0;
    }

    json_decref(decoded);
}


static sg_host_names_t
sg_host_names(sg_str_t host, uint32_t hash)
{
    size_t          i, slot = SG_HOST_NAMES - 1;
    sg_host_names_t names = { { hash } };

    for (i = host.len; i > 0 && slot > 0; i--) {
        if (host.data[i - 1] == '.') {
            names.hash[slot--] = sg_name_hash(
                sg_str(host.data + i, host.len - i));
        }
    }

    return names;
}


/* Without the seed, a list could be made whose hosts all seek one place. */
static uint32_t
sg_input_index_find_host(sg_input_index_t *index, sg_str_t host)
{
    uint32_t  hash = sg_name_hash(host);
    uint32_t *table = index->table;
    int64_t   size = 2 * index->total;
    int64_t   at = (uint32_t) sg_fingerprint(index->seed, host) % size;

    while (table[at] && index->hosts[table[at] - 1].hash[0] != hash) {
        at = (at + 1) % size;
    }

    if (table[at] == 0) {
        index->hosts[index->nhosts] = sg_host_names(host, hash);
        table[at] = ++index->nhosts;
    }

    return table[at] - 1;
}


void
sg_input_index_add(sg_input_index_t *index, sg_str_t line)
{
    sg_host_t           host;
    sg_indexed_input_t *input = &index->inputs[index->count++];

    sg_input_host(line, &host);

    input->host = sg_input_index_find_host(index, sg_host_text(&host));
    input[1].offset = input->offset + (int64_t) line.len + 1;

    if (sg_input_index_is_whole(index)) {
        free(index->table);
        index->table = NULL;
        index->hosts = sg_allocated(
            realloc(index->hosts, index->nhosts * sizeof(sg_host_names_t)));
    }
}


void
sg_input_index_free(sg_input_index_t *index)
{
    free(index->inputs);
    free(index->hosts);
    free(index->table);
}
