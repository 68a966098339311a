/*
 * Blocked addresses.  Every node keeps all of them in shared memory, so that a
 * blocked request costs no Redis call; one worker at a time asks Redis for the
 * changes.
 */

#ifndef SG_BLOCKS_H
#define SG_BLOCKS_H

#include "redis/sg_command.h"
#include "store/sg_store.h"


const sg_penalty_t *sg_blocks_penalty(sg_block_e kind);

/* The zone is locked for these three.  Times are in ms; 0 is no block. */
uint64_t sg_blocks_left(sg_block_e kind, sg_network_t network, uint64_t now);
void     sg_blocks_set(sg_block_e kind, sg_network_t network, uint64_t left,
                       uint64_t now);

/* Counts an offence on this node.  Returns the block that it leads to. */
uint64_t sg_blocks_offend(sg_block_e kind, sg_network_t network, uint64_t now);

/* The keys of scripts/stranger.lua, and a block's name there. */
void sg_blocks_add_keys(sg_command_t *cmd);
void sg_blocks_add_name(sg_command_t *cmd, sg_block_e kind,
                        sg_network_t network);

void sg_blocks_poll(void);
void sg_blocks_reread(void);

#endif
