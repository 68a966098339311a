/*
 * Blocked addresses: lockouts, which follow failed keys, and bans.
 *
 * Every node keeps a copy of all blocks in shared memory, so that checking an
 * address costs no call to Redis.  The copy is kept up by the feed of blocks.
 * Redis orders blocks by their last change (set_block.lua), and the zone has a
 * cursor in that order.  On each tick one worker reads the changes after the
 * cursor, applies them, and only then moves the cursor.  Applying a change
 * twice does no harm, and a node that was cut off goes on from where it was,
 * which pub/sub could not offer.  The node that causes a block applies it at
 * once.
 */

#ifndef SG_BLOCKS_H
#define SG_BLOCKS_H

#include "store/sg_store_call.h"


typedef enum {
    SG_BLOCK_NONE,
    SG_BLOCK_LOCKOUT,
    SG_BLOCK_BAN
} sg_block_e;


const sg_penalty_t *sg_blocks_penalty(sg_block_e kind);

/*
 * These read and set the ms that are left of a block on this node; 0 means no
 * block.  The zone must be locked.
 */
uint64_t sg_blocks_left(sg_block_e kind, sg_network_t network, uint64_t now);
void     sg_blocks_set(sg_block_e kind, sg_network_t network, uint64_t left,
                       uint64_t now);

/*
 * Counts an offence on this node only.  Returns the duration of the block that
 * it leads to, or 0.  The zone must be locked.
 */
uint64_t sg_blocks_offend(sg_block_e kind, sg_network_t network, uint64_t now);

/*
 * This node remembers that a key from an address has been counted toward its
 * lockout, until the key has not been noted again for one window.
 */
void sg_blocks_note_key(sg_network_t network, const sg_digest_t *key);
bool sg_blocks_key_is_noted(sg_network_t network, const sg_digest_t *key);

/*
 * These add the keys of admit_address.lua, and a block's name as an argument.
 */
void sg_blocks_add_keys(sg_command_t *cmd);
void sg_blocks_add_name(sg_command_t *cmd, sg_block_e kind,
                        sg_network_t network);

/*
 * Lists about "limit" blocks; begin with a cursor of 0.  The result is the next
 * cursor, or 0 after the last page; then "KIND ADDRESS" and the time left of
 * each.
 */
ngx_int_t sg_blocks_list(sg_store_call_t *call, uint64_t cursor, size_t limit);

/*
 * Bans an address in Redis for "left" ms, or lifts all of its blocks if that is
 * 0.  The result is how many of those blocks Redis had in force before.  Call
 * sg_blocks_change_locally() once the result is there.
 */
ngx_int_t sg_blocks_change(sg_store_call_t *call, sg_network_t network,
                           uint64_t left);

/*
 * Makes the same change on this node.  Returns how many it had in force before.
 */
size_t sg_blocks_change_locally(sg_network_t network, uint64_t left);

/*
 * These read the feed: the first from the cursor, the second from its start.  A
 * superseded worker leaves the cursor as it is.
 */
void sg_blocks_poll(void);
void sg_blocks_reread(void);

#endif
