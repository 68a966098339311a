/*
 * Lets the workers of a node wake each other.  Each has a datagram socket in
 * Linux's abstract namespace, named by its pid.  A ring may be lost.
 */

#ifndef SG_WORKER_NOTIFY_H
#define SG_WORKER_NOTIFY_H

#include <ngx_config.h>
#include <ngx_core.h>


ngx_int_t sg_worker_notify_open(uint64_t node, void (*handler)(uint64_t word));
void      sg_worker_notify(ngx_pid_t pid, uint64_t word);
void      sg_worker_notify_close(void);

#endif
