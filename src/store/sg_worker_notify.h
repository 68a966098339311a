/*
 * Lets the workers of a node send each other a 64-bit message.  Each worker has
 * a datagram socket in Linux's abstract namespace, named by the node's id and
 * its own pid.  A message may be lost, so the receiver must not depend on it.
 */

#ifndef SG_WORKER_NOTIFY_H
#define SG_WORKER_NOTIFY_H

#include <ngx_config.h>
#include <ngx_core.h>


ngx_int_t sg_worker_notify_open(uint64_t node,
                                void (*handler)(uint64_t message));
void      sg_worker_notify(ngx_pid_t pid, uint64_t message);
void      sg_worker_notify_close(void);

#endif
