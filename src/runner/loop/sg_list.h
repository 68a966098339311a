/*
 * A circular list whose links are members of its items, like ngx_queue_t.
 */

#ifndef SG_LIST_H
#define SG_LIST_H

#include <stdbool.h>
#include <stddef.h>


/*
 * Both a list's head and a link.  A link that is in no list points to itself.
 */
typedef struct sg_list_s sg_list_t;

struct sg_list_s {
    sg_list_t *next;
    sg_list_t *prev;
};


#define sg_list_is_empty(list)  ((list)->next == (list))
#define sg_list_is_linked(link) ((link)->next != (link))

/* The body must not remove "link". */
#define sg_list_foreach(list, link)                                            \
    for ((link) = (list)->next; (link) != (list); (link) = (link)->next)


static inline void
sg_list_init(sg_list_t *list)
{
    list->next = list->prev = list;
}


static inline void
sg_list_append(sg_list_t *list, sg_list_t *link)
{
    link->prev = list->prev;
    link->next = list;
    list->prev->next = link;
    list->prev = link;
}


/* Does nothing to a link that is in no list. */
static inline void
sg_list_remove(sg_list_t *link)
{
    link->prev->next = link->next;
    link->next->prev = link->prev;
    sg_list_init(link);
}


/* Removes the first link and returns it, or NULL if the list is empty. */
static inline sg_list_t *
sg_list_shift(sg_list_t *list)
{
    sg_list_t *link = list->next;

    if (link == list) {
        return NULL;
    }

    list->next = link->next;
    list->next->prev = list;
    sg_list_init(link);

    return link;
}


/* Moves all links of "from" to the end of "to". */
static inline void
sg_list_move(sg_list_t *to, sg_list_t *from)
{
    if (!sg_list_is_empty(from)) {
        from->next->prev = to->prev;
        from->prev->next = to;
        to->prev->next = from->next;
        to->prev = from->prev;
        sg_list_init(from);
    }
}

#endif
