#include "core/shm/sg_retry_table.h"


#define SG_RETRY_WAYS 4

#define sg_retry_entry_is_of(entry, of, now)                                   \
    ((entry)->name == (of) && (entry)->refusals                                \
     && (entry)->changed + SG_RETRY_MAX_GAP > (now))


void
sg_retry_table_init(sg_retry_table_t *table, void *memory, size_t size)
{
    table->entries = memory;
    table->rows = size / (SG_RETRY_WAYS * sizeof(sg_retry_entry_t));
}


/* The name's entry, or else the one that it would replace. */
static sg_retry_entry_t *
sg_retry_table_find(sg_retry_table_t *table, uint64_t name)
{
    size_t            i;
    sg_retry_entry_t *row = table->entries + name % table->rows * SG_RETRY_WAYS;
    sg_retry_entry_t *oldest = row;

    for (i = 0; i < SG_RETRY_WAYS; i++) {
        if (row[i].name == name) {
            return &row[i];
        }

        if (row[i].changed < oldest->changed) {
            oldest = &row[i];
        }
    }

    return oldest;
}


void
sg_retry_table_add(sg_retry_table_t *table, uint64_t workspace, uint64_t name,
                   uint64_t now)
{
    sg_retry_entry_t *entry = sg_retry_table_find(table, name);

    if (!sg_retry_entry_is_of(entry, name, now)) {
        *entry = (sg_retry_entry_t){ .name = name };
    }

    if (entry->fresh_until <= now) {
        entry->fresh_until = now + SG_RETRY_MIN_GAP;
        entry->fresh = 0;
    }

    entry->changed = now;
    entry->refusals++;
    entry->fresh++;

    table->expected_until[workspace % SG_RETRY_HINTS] = now + SG_RETRY_MAX_GAP;
}


bool
sg_retry_table_take(sg_retry_table_t *table, uint64_t name, uint64_t refused_at,
                    uint64_t now, uint64_t *waited)
{
    sg_retry_entry_t *entry = sg_retry_table_find(table, name);

    if (!sg_retry_entry_is_of(entry, name, now)) {
        return false;
    }

    if (entry->fresh_until > now && entry->fresh >= entry->refusals) {
        if (refused_at + SG_RETRY_MIN_GAP < entry->fresh_until) {
            return false;
        }

        entry->fresh--;
    }

    *waited = entry->refusals * (now - entry->changed);

    entry->changed = now;
    entry->refusals--;

    return true;
}
