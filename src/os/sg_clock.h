/*
 * The clock of windows, leases and deadlines.  Unlike ngx_current_msec it is
 * the same in all workers at any moment, and it does not wrap.
 */

#ifndef SG_CLOCK_H
#define SG_CLOCK_H

#include <stdint.h>
#include <time.h>


static inline uint64_t
sg_now_us(void)
{
    struct timespec ts;

    clock_gettime(CLOCK_MONOTONIC, &ts);

    return (uint64_t) ts.tv_sec * 1000000 + ts.tv_nsec / 1000;
}


static inline uint64_t
sg_now(void)
{
    return sg_now_us() / 1000;
}


static inline uint64_t
sg_ms_until(uint64_t moment)
{
    uint64_t now = sg_now();

    return moment > now ? moment - now : 0;
}

#endif
