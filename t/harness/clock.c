/*
 * For LD_PRELOAD.  Moves the wall clock that nginx and Redis read by the number
 * of seconds in the file SCRAPEGATE_CLOCK, which may change at any time.
 */

#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>


static const volatile int64_t *offset;


__attribute__((constructor)) static void
map_offset(void)
{
    const char *path = getenv("SCRAPEGATE_CLOCK");
    int         fd = path ? open(path, O_RDONLY) : -1;

    offset = mmap(NULL, sizeof(*offset), PROT_READ, MAP_SHARED, fd, 0);
    if (offset == MAP_FAILED) {
        abort();
    }

    (void) close(fd);
}


int
gettimeofday(struct timeval *tv, void *tz)
{
    struct timespec ts;

    (void) clock_gettime(CLOCK_REALTIME, &ts);

    tv->tv_sec = ts.tv_sec + (offset ? *offset : 0);
    tv->tv_usec = ts.tv_nsec / 1000;

    return 0;
}


/* It has another name in C, since libc's parameter has a reserved one. */
time_t moved_time(time_t *result) __asm__("time");

time_t
moved_time(time_t *result)
{
    struct timeval tv;

    (void) gettimeofday(&tv, NULL);

    if (result) {
        *result = tv.tv_sec;
    }

    return tv.tv_sec;
}
