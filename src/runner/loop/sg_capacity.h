/*
 * A capacity is something that the runner has a fixed amount of, such as
 * places for scrapes or bytes of memory.  A task takes from it through a share.
 *
 * What comes free goes to the waiting workspace that holds least, and among
 * equals to the one that has waited longest.  A workspace's shares take turns.
 * So splitting work into more tasks gains nothing, and a workspace that holds
 * nothing waits only for those like it.  If the chosen share asks for more than
 * is free, all others wait too; otherwise a large amount might never be given.
 *
 * Nothing is taken back from a share.  Where others can make it hold on for
 * long, "reserve" keeps so much free for workspaces that hold nothing.
 */

#ifndef SG_CAPACITY_H
#define SG_CAPACITY_H

#include "runner/loop/sg_list.h"
#include "runner/loop/sg_loop.h"


typedef struct {
    int64_t    size;
    int64_t    reserve;
    int64_t    used;
    void      *workspaces; /* a tree of tsearch() */
    sg_list_t  waiting;    /* the workspaces that have a share waiting */
    sg_timer_t timer;
} sg_capacity_t;

typedef struct sg_holder_s sg_holder_t;

typedef struct {
    sg_capacity_t *capacity;
    sg_holder_t   *holder; /* its workspace */
    sg_list_t      link;   /* while it waits */
    int64_t        asked;
    int64_t        held;
    sg_handler_pt  granted;
    void          *data;
} sg_share_t;


void sg_capacity_init(sg_capacity_t *capacity, int64_t size);

#define sg_capacity_is_short(capacity) (!sg_list_is_empty(&(capacity)->waiting))

void sg_share_open(sg_share_t *share, sg_capacity_t *capacity,
                   const char *workspace, sg_handler_pt granted, void *data);

/* Stops waiting and gives back all that it holds.  It may be all zeroes. */
void sg_share_close(sg_share_t *share);

/*
 * Has "granted" called once "amount" more is held.  An amount beyond the whole
 * capacity counts as all of it.  If the share is waiting, this only changes the
 * amount.
 */
void sg_share_ask(sg_share_t *share, int64_t amount);
void sg_share_stop_asking(sg_share_t *share);
void sg_share_give_back(sg_share_t *share, int64_t amount);

/* Whether a workspace waits that holds no more than this share's does. */
bool sg_share_is_wanted(const sg_share_t *share);

#define sg_share_is_asking(share) sg_list_is_linked(&(share)->link)

#endif
