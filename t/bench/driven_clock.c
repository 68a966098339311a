/*
 * For LD_PRELOAD.  Time stands still at the nanoseconds that the file
 * DRIVEN_CLOCK holds, until the benchmark writes a later value.  So timers and
 * expiries fall on the same requests however slowly a program runs.
 *
 * The real clock is still read each time, or reading it would look cheaper
 * than it is.
 */

#include <dlfcn.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>


#define SECOND 1000000000

/* The wall clock starts at 2030-01-15 12:00 UTC. */
#define EPOCH 1894708800


/* These have other names in C, since libc's parameters have reserved ones. */
int    driven_clock(clockid_t id, struct timespec *ts) __asm__("clock_gettime");
time_t driven_time(time_t *result) __asm__("time");


static const volatile int64_t *elapsed;
static int (*real_clock)(clockid_t id, struct timespec *ts);


__attribute__((constructor)) static void
map_clock(void)
{
    const char *path = getenv("DRIVEN_CLOCK");
    int         fd = path ? open(path, O_RDONLY) : -1;

    real_clock = dlsym(RTLD_NEXT, "clock_gettime");

    elapsed = mmap(NULL, sizeof(*elapsed), PROT_READ, MAP_SHARED, fd, 0);
    if (elapsed == MAP_FAILED) {
        abort();
    }

    (void) close(fd);
}


int
driven_clock(clockid_t id, struct timespec *ts)
{
    int64_t now = elapsed ? *elapsed : 0;

    /* An allocator may ask before the constructor has run. */

    if (real_clock && real_clock(id, ts) != 0) {
        return -1;
    }

    /* HAProxy's watchdog compares these with each other. */

    if (id < 0 || id == CLOCK_PROCESS_CPUTIME_ID
        || id == CLOCK_THREAD_CPUTIME_ID) {
        return 0;
    }

    ts->tv_sec = now / SECOND;
    ts->tv_nsec = now % SECOND;

    if (id == CLOCK_REALTIME || id == CLOCK_REALTIME_COARSE) {
        ts->tv_sec += EPOCH;
    }

    return 0;
}


int
gettimeofday(struct timeval *tv, void *tz)
{
    struct timespec ts = { 0, 0 };

    (void) driven_clock(CLOCK_REALTIME, &ts);

    tv->tv_sec = ts.tv_sec;
    tv->tv_usec = ts.tv_nsec / 1000;

    return 0;
}


time_t
driven_time(time_t *result)
{
    time_t now = EPOCH + (elapsed ? *elapsed : 0) / SECOND;

    if (result) {
        *result = now;
    }

    return now;
}
