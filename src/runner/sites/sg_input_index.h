/*
 * Where each input of a batch is in its file, and the host of its URL.  A host
 * is known only by hashes, so long names take no more room.  Two hosts with one
 * hash may count as one, which can slow them down but loses nothing.
 */

#ifndef SG_INPUT_INDEX_H
#define SG_INPUT_INDEX_H

#include "core/base/sg_str.h"


/* A host's own name, and those of its last four, three, two and one labels. */
#define SG_HOST_NAMES 5

/* The longest comes first, and those that it lacks are 0. */
typedef struct {
    uint32_t hash[SG_HOST_NAMES];
} sg_host_names_t;

typedef struct {
    int64_t  offset;
    uint32_t host; /* an index of "hosts" */
    uint32_t next; /* in a queue of inputs; not used here */
} sg_indexed_input_t;

typedef struct {
    sg_indexed_input_t *inputs; /* with one more, whose offset is the end */
    int64_t             count;
    sg_host_names_t    *hosts;
    uint32_t            nhosts;

    /* Until it is whole: a hash table of 1 more than each host's index. */
    uint32_t *table;
    uint64_t  seed;
    int64_t   total;
} sg_input_index_t;


/* Never 0. */
uint32_t sg_name_hash(sg_str_t domain);

void sg_input_index_init(sg_input_index_t *index, int64_t total);

/* Takes the next line of the file, without its newline. */
void sg_input_index_add(sg_input_index_t *index, sg_str_t line);

#define sg_input_index_is_whole(index) ((index)->count == (index)->total)

/* It may be all zeroes. */
void sg_input_index_free(sg_input_index_t *index);

#endif
