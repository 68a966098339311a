/*
 * Lets the workers of a node wake each other.  Each has a datagram socket in
 * Linux's abstract namespace, named by its pid.  A ring may be lost.
 */

#ifndef SG_BELL_H
#define SG_BELL_H

#include <ngx_config.h>
#include <ngx_core.h>


ngx_int_t sg_bell_open(uint64_t node, void (*on_ring)(uint64_t word));
void      sg_bell_ring(ngx_pid_t pid, uint64_t word);
void      sg_bell_close(void);

#endif
