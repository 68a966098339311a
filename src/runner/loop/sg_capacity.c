#include "runner/loop/sg_capacity.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/sg_assert.h"
#include "core/base/sg_str.h"


/* After so many, the loop attends to other things before it goes on. */
#define SG_GRANTS_AT_ONCE 64

/* A workspace that has open shares of a capacity. */
struct sg_holder_s {
    char     *workspace;
    size_t    shares;
    int64_t   held;
    sg_list_t waiting; /* its shares that are asking */
    sg_list_t link;    /* while there are any */
};


static int
sg_holder_compare(const void *a, const void *b)
{
    return strcmp(((const sg_holder_t *) a)->workspace,
                  ((const sg_holder_t *) b)->workspace);
}


/*
 * The search ends at a workspace that holds nothing, so it passes no more
 * workspaces than hold something.
 */
static sg_share_t *
sg_capacity_next(sg_capacity_t *capacity)
{
    sg_list_t   *link;
    sg_holder_t *holder, *least = NULL;

    sg_list_foreach(&capacity->waiting, link)
    {
        holder = sg_container(link, sg_holder_t, link);

        if (least == NULL || holder->held < least->held) {
            least = holder;
        }

        if (least->held == 0) {
            break;
        }
    }

    return least ? sg_container(least->waiting.next, sg_share_t, link) : NULL;
}


static void
sg_capacity_changed(sg_capacity_t *capacity)
{
    if (sg_capacity_is_short(capacity) && capacity->used < capacity->size) {
        sg_timer_set_within(&capacity->timer, 0);
    }
}


static bool
sg_share_fits(const sg_share_t *share)
{
    sg_capacity_t *capacity = share->capacity;
    int64_t        kept = share->holder->held ? capacity->reserve : 0;

    return share->asked <= capacity->size - capacity->used - kept;
}


static void
sg_capacity_grant(void *data)
{
    int            i;
    sg_share_t    *share;
    sg_holder_t   *holder;
    sg_capacity_t *capacity = data;

    for (i = 0; i < SG_GRANTS_AT_ONCE; i++) {
        share = sg_capacity_next(capacity);

        if (share == NULL || !sg_share_fits(share)) {
            return;
        }

        holder = share->holder;
        sg_list_remove(&share->link);
        sg_list_remove(&holder->link);

        if (!sg_list_is_empty(&holder->waiting)) {
            sg_list_append(&capacity->waiting, &holder->link);
        }

        capacity->used += share->asked;
        holder->held += share->asked;
        share->held += share->asked;
        share->granted(share->data);
    }

    sg_capacity_changed(capacity);
}


void
sg_capacity_init(sg_capacity_t *capacity, int64_t size)
{
    *capacity = (sg_capacity_t){
        .size = size,
        .timer = { .handler = sg_capacity_grant, .data = capacity },
    };

    sg_list_init(&capacity->waiting);
}


void
sg_share_open(sg_share_t *share, sg_capacity_t *capacity, const char *workspace,
              sg_handler_pt granted, void *data)
{
    sg_holder_t *holder = sg_new(sg_holder_t), **found;

    holder->workspace = sg_allocated(strdup(workspace));
    sg_list_init(&holder->waiting);
    sg_list_init(&holder->link);

    found = sg_allocated(
        tsearch(holder, &capacity->workspaces, sg_holder_compare));

    if (*found != holder) {
        free(holder->workspace);
        free(holder);
    }

    *share = (sg_share_t){ .capacity = capacity,
                           .holder = *found,
                           .granted = granted,
                           .data = data };

    sg_list_init(&share->link);
    share->holder->shares++;
}


void
sg_share_close(sg_share_t *share)
{
    sg_holder_t *holder = share->holder;

    if (holder == NULL) {
        return;
    }

    sg_share_stop_asking(share);
    sg_share_give_back(share, share->held);
    share->holder = NULL;

    if (--holder->shares == 0) {
        (void) tdelete(holder, &share->capacity->workspaces, sg_holder_compare);
        free(holder->workspace);
        free(holder);
    }
}


void
sg_share_ask(sg_share_t *share, int64_t amount)
{
    sg_holder_t   *holder = share->holder;
    sg_capacity_t *capacity = share->capacity;

    share->asked = amount < capacity->size ? amount : capacity->size;

    if (!sg_share_is_asking(share)) {
        sg_list_append(&holder->waiting, &share->link);
    }

    if (!sg_list_is_linked(&holder->link)) {
        sg_list_append(&capacity->waiting, &holder->link);
    }

    sg_capacity_changed(capacity);
}


void
sg_share_stop_asking(sg_share_t *share)
{
    if (!sg_share_is_asking(share)) {
        return;
    }

    sg_list_remove(&share->link);

    if (sg_list_is_empty(&share->holder->waiting)) {
        sg_list_remove(&share->holder->link);
    }

    /* It may have held up shares that ask for less. */

    sg_capacity_changed(share->capacity);
}


void
sg_share_give_back(sg_share_t *share, int64_t amount)
{
    sg_assert_only(amount <= share->held);

    share->held -= amount;
    share->holder->held -= amount;
    share->capacity->used -= amount;
    sg_capacity_changed(share->capacity);
}


bool
sg_share_is_wanted(const sg_share_t *share)
{
    sg_share_t *next = sg_capacity_next(share->capacity);

    return next && next->holder->held <= share->holder->held;
}
