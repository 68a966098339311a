#include "core/limits/sg_history_entry.h"


#define SG_ENTRY_WORD_MAX 16
#define SG_ENTRY_ID_MAX   72
#define SG_ENTRY_HOST_MAX 253

_Static_assert(2 * SG_ENTRY_WORD_MAX + 3 * SG_ENTRY_ID_MAX
                       + 2 * SG_ENTRY_HOST_MAX + SG_HISTORY_ROUTE_MAX
                       + 4 * SG_NUMBER_SIZE + 12
                   <= SG_HISTORY_ENTRY_SIZE,
               "the members and their tabs must fit");


static uint8_t *
sg_entry_put_text(uint8_t *p, sg_str_t text, size_t max)
{
    size_t i;

    for (i = 0; i < text.len && i < max; i++) {
        *p++ = text.data[i] >= ' ' && text.data[i] <= '~' ? text.data[i] : '?';
    }

    *p = '\t';

    return p + 1;
}


static uint8_t *
sg_entry_put_number(uint8_t *p, uint64_t n)
{
    p = sg_put_number(p, n);
    *p = '\t';

    return p + 1;
}


sg_str_t
sg_history_entry_write(const sg_history_entry_t *entry,
                       uint8_t                   buf[SG_HISTORY_ENTRY_SIZE])
{
    uint8_t *p = buf;

    p = sg_entry_put_text(p, entry->id, SG_ENTRY_ID_MAX);
    p = sg_entry_put_text(p, entry->key_id, SG_ENTRY_ID_MAX);
    p = sg_entry_put_text(p, entry->outcome, SG_ENTRY_WORD_MAX);
    p = sg_entry_put_text(p, entry->domain, SG_ENTRY_HOST_MAX);
    p = sg_entry_put_text(p, entry->job, SG_ENTRY_ID_MAX);
    p = sg_entry_put_number(p, entry->bytes);
    p = sg_entry_put_number(p, entry->status);
    p = sg_entry_put_number(p, entry->ms);
    p = sg_entry_put_text(p, entry->note, SG_ENTRY_WORD_MAX);
    p = sg_entry_put_text(p, entry->route, SG_HISTORY_ROUTE_MAX);
    p = sg_entry_put_text(p, entry->target, SG_ENTRY_HOST_MAX);

    if (entry->earlier) {
        p = sg_entry_put_number(p, entry->earlier);
    }

    return sg_str(buf, p - 1 - buf);
}


static uint64_t
sg_entry_take_number(sg_str_t *rest)
{
    uint64_t n;
    sg_str_t text = sg_str_cut(rest, '\t');

    return sg_str_take_number(&text, INT64_MAX, &n) ? n : 0;
}


sg_history_entry_t
sg_history_entry_read(sg_str_t text)
{
    sg_history_entry_t entry;

    entry.id = sg_str_cut(&text, '\t');
    entry.key_id = sg_str_cut(&text, '\t');
    entry.outcome = sg_str_cut(&text, '\t');
    entry.domain = sg_str_cut(&text, '\t');
    entry.job = sg_str_cut(&text, '\t');
    entry.bytes = sg_entry_take_number(&text);
    entry.status = sg_entry_take_number(&text);
    entry.ms = sg_entry_take_number(&text);
    entry.note = sg_str_cut(&text, '\t');
    entry.route = sg_str_cut(&text, '\t');
    entry.target = sg_str_cut(&text, '\t');
    entry.earlier = sg_entry_take_number(&text);

    return entry;
}
