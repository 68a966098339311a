/*
 * Packs the activity of workspaces into items, and adds such items up in a hash
 * table.  store/usage/sg_activity_log.h says how they are stored.
 *
 * An item is a byte for its kind, a byte for the length of the workspace's id,
 * and that id.  With a length of 0, it is of the same workspace as the item
 * before it.  Five numbers follow: the minute, and the members of an
 * sg_activity_t.  Each has seven bits in a byte, the lowest first, and the top
 * bit is set in all its bytes but the last.
 */

#ifndef SG_ACTIVITY_SUMS_H
#define SG_ACTIVITY_SUMS_H

#include "core/base/sg_arena.h"
#include "core/base/sg_buffer.h"
#include "core/limits/sg_activity_record.h"


#define SG_ITEM_SIZE(id_len) (2 + (id_len) + (size_t) 5 * 10) /* at most */

/* Stored: the hash of its id tells which page has a workspace. */
#define SG_SUMS_PAGES  256
#define SG_SUMS_CHAINS 32768

/* Further workspaces are left out. */
#define SG_SUMS_MAX 200000


/* Stored. */
typedef enum {
    SG_ITEM_ADD = 0,    /* to the minute and to its day */
    SG_ITEM_DAY = 1,    /* only to the minute's day */
    SG_ITEM_MINUTE = 2, /* only to the minute */
    SG_ITEM_FORGET = 3  /* all earlier items of the workspace */
} sg_item_kind_e;

typedef struct sg_workspace_sums_s sg_workspace_sums_t;

struct sg_workspace_sums_s {
    sg_workspace_sums_t *next; /* in its hash chain */
    sg_activity_record_t record;
    uint8_t              len;
    uint8_t              data[]; /* its id */
};

/* Starts as all zeroes.  A workspace stays until the arena is freed. */
typedef struct {
    sg_arena_t           arena;
    size_t               n;
    uint32_t             minute; /* the present one; set it before adding */
    uint64_t             page_end[SG_SUMS_PAGES]; /* see below */
    sg_workspace_sums_t *chain[SG_SUMS_CHAINS];
} sg_activity_sums_t;


/* Writes one item, and returns its end. */
uint8_t *sg_activity_item_put(uint8_t *p, sg_item_kind_e kind, sg_str_t id,
                              uint32_t minute, const sg_activity_t *activity);

/*
 * A page is a number, its "end", and then items.  Those are the sums of its
 * workspaces in all entries of the log before the one with that number.
 *
 * Add all pages first, and then each entry from the lowest end on.  The items
 * that a page has summed up are then skipped, as are counts that are too old to
 * be shown.  Both return false without memory, and ignore whatever follows a
 * malformed item.
 */
bool sg_activity_sums_add_page(sg_activity_sums_t *sums, size_t page,
                               sg_str_t text);
bool sg_activity_sums_add_entry(sg_activity_sums_t *sums, uint64_t number,
                                sg_str_t items);

/* Leaves out the counts that are too old to be shown in that minute. */
void sg_activity_sums_write_page(const sg_activity_sums_t *sums, size_t page,
                                 uint64_t end, uint32_t minute,
                                 sg_buffer_t *text);

/* NULL if it has none. */
const sg_activity_record_t *sg_activity_sums_find(
    const sg_activity_sums_t *sums, sg_str_t id);

#endif
