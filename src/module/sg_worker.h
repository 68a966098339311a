/*
 * The life of the store in one worker: its start and end, and the timer that
 * renews leases, retries releases and polls Redis for changes.
 */

#ifndef SG_WORKER_H
#define SG_WORKER_H

#include "store/sg_store_conf.h"


ngx_int_t sg_worker_start(sg_store_conf_t *conf);
void      sg_worker_stop(void);

#endif
