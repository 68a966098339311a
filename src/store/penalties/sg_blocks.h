/*
 * Blocked addresses.  Every node keeps all of them in shared memory, so that a
 * blocked request costs no Redis call; one worker at a time asks Redis for the
 * changes.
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

/* The zone is locked for these three.  Times are in ms; 0 is no block. */
uint64_t sg_blocks_left(sg_block_e kind, sg_network_t network, uint64_t now);
void     sg_blocks_set(sg_block_e kind, sg_network_t network, uint64_t left,
                       uint64_t now);

/* Counts an offence on this node.  Returns the block that it leads to. */
uint64_t sg_blocks_offend(sg_block_e kind, sg_network_t network, uint64_t now);

/* The keys of admit_address.lua, and a block's name there. */
void sg_blocks_add_keys(sg_command_t *cmd);
void sg_blocks_add_name(sg_command_t *cmd, sg_block_e kind,
                        sg_network_t network);

/*
 * Gives the next cursor, which is 0 at both ends; then "KIND ADDRESS" and the
 * time left of about "limit" blocks.
 */
ngx_int_t sg_blocks_list(sg_store_call_t *call, uint64_t cursor, size_t limit);

/* Bans an address, or with no time lifts all of its blocks.  Gives how many there were. */
ngx_int_t sg_blocks_change(sg_store_call_t *call, sg_network_t network,
                           uint64_t left);

/* Once that has its result: applies it to this node, and counts likewise. */
size_t sg_blocks_changed(sg_network_t network, uint64_t left);

void sg_blocks_poll(void);
void sg_blocks_reread(void);

#endif
