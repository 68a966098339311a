#include "core/limits/sg_activity_sums.h"

#include "core/base/sg_hash.h"


#define SG_PAGE_CHAINS (SG_SUMS_CHAINS / SG_SUMS_PAGES)


typedef struct {
    uint8_t       kind;
    sg_str_t      id;
    uint64_t      minute;
    sg_activity_t activity;
} sg_activity_item_t;


static inline uint8_t *
sg_varint_put(uint8_t *p, uint64_t n)
{
    for (/* void */; n >= 0x80; n >>= 7) {
        *p++ = (uint8_t) (n | 0x80);
    }

    *p++ = (uint8_t) n;

    return p;
}


static inline bool
sg_varint_take(sg_str_t *text, uint64_t *n)
{
    uint8_t  byte;
    unsigned shift;

    *n = 0;

    for (shift = 0; text->len && shift < 64; shift += 7) {
        byte = *text->data++;
        text->len--;
        *n |= (uint64_t) (byte & 0x7f) << shift;

        if (byte < 0x80) {
            return true;
        }
    }

    return false;
}


uint8_t *
sg_activity_item_put(uint8_t *p, sg_item_kind_e kind, sg_str_t id,
                     uint32_t minute, const sg_activity_t *activity)
{
    *p++ = (uint8_t) kind;
    *p++ = (uint8_t) id.len;

    p = sg_varint_put(sg_put(p, id), minute);
    p = sg_varint_put(p, activity->requests);
    p = sg_varint_put(p, activity->troubled);
    p = sg_varint_put(p, activity->credits);

    return sg_varint_put(p, activity->waited);
}


/* "item" has the id of the item before, or an empty one. */
static inline bool
sg_activity_item_take(sg_str_t *text, sg_activity_item_t *item)
{
    size_t len;

    if (text->len < 2 || text->len - 2 < text->data[1]) {
        return false;
    }

    item->kind = text->data[0];
    len = text->data[1];

    if (len) {
        item->id = sg_str(text->data + 2, len);
    }

    *text = sg_str(text->data + 2 + len, text->len - 2 - len);

    return item->id.len && sg_varint_take(text, &item->minute)
           && sg_varint_take(text, &item->activity.requests)
           && sg_varint_take(text, &item->activity.troubled)
           && sg_varint_take(text, &item->activity.credits)
           && sg_varint_take(text, &item->activity.waited);
}


/* Only the operator chooses ids, so this needs no secret. */
static size_t
sg_chain_of(sg_str_t id)
{
    uint32_t hash = sg_hash(id);

    return (hash ^ hash >> 15) % SG_SUMS_CHAINS;
}


static sg_workspace_sums_t *
sg_chain_find(sg_workspace_sums_t *each, sg_str_t id)
{
    while (each && !sg_str_eq(sg_view(*each), id)) {
        each = each->next;
    }

    return each;
}


const sg_activity_record_t *
sg_activity_sums_find(const sg_activity_sums_t *sums, sg_str_t id)
{
    sg_workspace_sums_t *found = sg_chain_find(sums->chain[sg_chain_of(id)],
                                               id);

    return found ? &found->record : NULL;
}


/*
 * A node that was cut off from Redis for long sends counts of long ago.  Those
 * must not take the place of the present ones from other nodes.
 */
static void
sg_activity_item_apply(const sg_activity_item_t *item, uint32_t minute,
                       sg_activity_record_t *record)
{
    if ((item->kind == SG_ITEM_ADD || item->kind == SG_ITEM_DAY)
        && item->minute + SG_DAY_MINUTES >= minute)
    {
        sg_activity_add_to_day(record, (uint32_t) item->minute,
                               &item->activity);
    }

    if ((item->kind == SG_ITEM_ADD || item->kind == SG_ITEM_MINUTE)
        && item->minute + SG_LAST_MINUTES >= minute)
    {
        sg_activity_add_to_minute(record, (uint32_t) item->minute,
                                  &item->activity);
    }

    if (item->kind == SG_ITEM_FORGET) {
        memset(record, 0, sizeof(sg_activity_record_t));
    }
}


bool
sg_activity_sums_add_entry(sg_activity_sums_t *sums, uint64_t number,
                           sg_str_t items)
{
    size_t               chain;
    sg_activity_item_t   item = { 0 };
    sg_workspace_sums_t *found;

    while (sg_activity_item_take(&items, &item)) {
        chain = sg_chain_of(item.id);

        if (number < sums->page_end[chain / SG_PAGE_CHAINS]) {
            continue;
        }

        found = sg_chain_find(sums->chain[chain], item.id);

        if (found == NULL && sums->n < SG_SUMS_MAX) {
            found = sg_arena_alloc(&sums->arena, sizeof(*found) + item.id.len);
            if (found == NULL) {
                return false;
            }

            found->next = sums->chain[chain];
            found->len = (uint8_t) item.id.len;
            (void) sg_put(found->data, item.id);

            sums->chain[chain] = found;
            sums->n++;
        }

        if (found) {
            sg_activity_item_apply(&item, sums->minute, &found->record);
        }
    }

    return true;
}


bool
sg_activity_sums_add_page(sg_activity_sums_t *sums, size_t page, sg_str_t text)
{
    (void) sg_varint_take(&text, &sums->page_end[page]);

    return sg_activity_sums_add_entry(sums, UINT64_MAX, text);
}


/* Empties *id, since the workspace's next item need not repeat it. */
static uint8_t *
sg_period_put(uint8_t *p, sg_item_kind_e kind, sg_str_t *id, uint32_t minute,
              const sg_activity_period_t *period)
{
    sg_activity_t activity = { .requests = period->requests,
                               .troubled = period->troubled,
                               .credits = period->credits,
                               .waited = period->waited };

    p = sg_activity_item_put(p, kind, *id, minute, &activity);
    id->len = 0;

    return p;
}


static void
sg_workspace_sums_write(const sg_workspace_sums_t *workspace, uint32_t minute,
                        sg_buffer_t *text)
{
    size_t   i;
    uint8_t  items[UINT8_MAX + (1 + SG_LAST_MINUTES) * SG_ITEM_SIZE(0)];
    uint8_t *p = items;
    sg_str_t id = sg_view(*workspace);
    const sg_activity_period_t *period = &workspace->record.day;

    if (period->number >= minute / SG_DAY_MINUTES) {
        p = sg_period_put(p, SG_ITEM_DAY, &id, period->number * SG_DAY_MINUTES,
                          period);
    }

    for (i = 0; i < SG_LAST_MINUTES; i++) {
        period = &workspace->record.minute[i];

        if (period->number > minute - SG_LAST_MINUTES) {
            p = sg_period_put(p, SG_ITEM_MINUTE, &id, period->number, period);
        }
    }

    sg_buffer_add(text, sg_str(items, p - items));
}


void
sg_activity_sums_write_page(const sg_activity_sums_t *sums, size_t page,
                            uint64_t end, uint32_t minute, sg_buffer_t *text)
{
    size_t                     i;
    uint8_t                    head[10];
    const sg_workspace_sums_t *each;

    sg_buffer_add(text, sg_str(head, sg_varint_put(head, end) - head));

    for (i = page * SG_PAGE_CHAINS; i < (page + 1) * SG_PAGE_CHAINS; i++) {
        for (each = sums->chain[i]; each; each = each->next) {
            sg_workspace_sums_write(each, minute, text);
        }
    }
}
