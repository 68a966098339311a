#include "core/shm/sg_domain_tallies.h"

#include <stdlib.h>


#define sg_place_at(tallies, index)                                            \
    (&(tallies)->bucket[(index) / SG_TOP_SIZE].place[(index) % SG_TOP_SIZE])

#define sg_sum_of(counts)                                                      \
    ((counts)->requests + (counts)->blocked + (counts)->failed)


/* The last byte is never written, so a killed process leaves a NUL there. */
static void
sg_store_text(char *to, size_t size, sg_str_t text)
{
    if (text.len >= size) {
        text.len = size - 1;
    }

    *sg_put((uint8_t *) to, text) = '\0';
}


void
sg_domain_tallies_clear(sg_domain_tallies_t *tallies)
{
    memset(tallies->bucket, 0, sizeof(tallies->bucket));
}


void
sg_domain_tally_reset(sg_domain_tally_t *tally)
{
    memset(tally, 0, offsetof(sg_domain_tally_t, domain));
}


static void
sg_domain_tally_add(sg_domain_tally_t *tally, const sg_domain_count_t *count)
{
    size_t i;

    tally->requests += count->requests;
    tally->blocked += count->blocked;
    tally->failed += count->failed;

    if (count->requests == 0 || count->workspace.len == 0) {
        return;
    }

    i = sg_top_find(&tally->workspaces, count->workspace_name);

    if (i == SG_TOP_SIZE) {
        i = sg_top_vacate(&tally->workspaces);
        sg_store_text(tally->workspace[i], SG_WORKSPACE_SIZE, count->workspace);
    }

    sg_top_add(&tally->workspaces, i, count->workspace_name, count->requests);
}


void
sg_domain_tallies_add(sg_domain_tallies_t     *tallies,
                      const sg_domain_count_t *count)
{
    size_t             i, b = count->domain_name % SG_DOMAIN_BUCKETS;
    sg_top_t          *bucket = &tallies->bucket[b];
    sg_domain_tally_t *tally = &tallies->tally[b * SG_TOP_SIZE];

    i = sg_top_find(bucket, count->domain_name);

    if (i == SG_TOP_SIZE) {
        i = sg_top_vacate(bucket);

        sg_domain_tally_reset(&tally[i]);
        sg_store_text(tally[i].domain, SG_DOMAIN_SIZE, count->domain);
    }

    sg_top_add(bucket, i, count->domain_name, sg_sum_of(count));

    sg_domain_tally_add(&tally[i], count);
}


const sg_domain_tally_t *
sg_domain_tallies_find(const sg_domain_tallies_t *tallies, uint64_t name)
{
    size_t b = name % SG_DOMAIN_BUCKETS;
    size_t i = sg_top_find(&tallies->bucket[b], name);

    return i == SG_TOP_SIZE ? NULL : &tallies->tally[b * SG_TOP_SIZE + i];
}


static int
sg_descending(const void *one, const void *two)
{
    uint64_t a = *(const uint64_t *) one, b = *(const uint64_t *) two;

    return (a < b) - (a > b);
}


size_t
sg_domain_tallies_busiest(const sg_domain_tallies_t *tallies, size_t *index,
                          size_t max)
{
    size_t   i, n = 0;
    uint64_t order[SG_DOMAIN_TALLIES]; /* a count, and an index */

    for (i = 0; i < SG_DOMAIN_TALLIES; i++) {
        if (sg_place_at(tallies, i)->name && sg_sum_of(&tallies->tally[i])) {
            order[n++] = (uint64_t) sg_sum_of(&tallies->tally[i]) << 32 | i;
        }
    }

    qsort(order, n, sizeof(*order), sg_descending);

    for (i = 0; i < n && i < max; i++) {
        index[i] = order[i] & UINT32_MAX;
    }

    return i;
}


void
sg_domain_tallies_age(sg_domain_tallies_t *tallies)
{
    size_t          i;
    sg_top_place_t *place;

    for (i = 0; i < SG_DOMAIN_TALLIES; i++) {
        place = sg_place_at(tallies, i);

        if (place->name) {
            place->count = place->weight = sg_sum_of(&tallies->tally[i]);
        }
    }
}


static void
sg_write_number(sg_buffer_t *text, const char *before, uint64_t number)
{
    uint8_t digits[SG_NUMBER_SIZE];

    sg_buffer_put(text, before);
    sg_buffer_add(text, sg_str(digits, sg_put_number(digits, number) - digits));
}


void
sg_domain_tally_write(const sg_domain_tally_t *tally, sg_buffer_t *text)
{
    size_t i;

    sg_write_number(text, "", tally->requests);
    sg_write_number(text, " ", tally->blocked);
    sg_write_number(text, " ", tally->failed);

    for (i = 0; i < SG_TOP_SIZE; i++) {
        if (tally->workspaces.place[i].name) {
            sg_buffer_put(text, " ");
            sg_buffer_put(text, tally->workspace[i]);
            sg_write_number(text, " ", tally->workspaces.place[i].count);
        }
    }
}
