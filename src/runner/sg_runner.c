#include "runner/sg_runner.h"

#include <errno.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/limits/sg_rate.h"
#include "os/sg_random.h"
#include "runner/sg_claims.h"
#include "runner/sg_heartbeat.h"
#include "runner/sg_spool_scan.h"
#include "runner/task/sg_task_lease.h"


#define SG_MIB ((int64_t) 1024 * 1024)

#define SG_DEFAULT_PARALLEL 256
#define SG_MAX_PARALLEL     16384

#define SG_DELIVERY_PLACES 1024
#define SG_POLL_PLACES     256
#define SG_REPORT_PLACES   64

#define SG_FIRST_SLICE_THREADS 1
#define SG_LATER_SLICE_THREADS 2

/* Descriptors besides those of places: for threads, claims and renewals. */
#define SG_SPARE_FILES 128

#define SG_MAX_ANSWER (64 * SG_MIB)
#define SG_MIN_PIECE  4096
#define SG_MAX_PIECE  262144


sg_runner_state_t sg_runner;

static sigset_t sg_stop_signals;


/* Reads a size such as "128m" or "2g".  Returns 0 for anything else. */
static int64_t
sg_runner_size(sg_str_t text)
{
    uint64_t number;

    if (!sg_str_take_number(&text, SG_MIB, &number)) {
        return 0;
    }

    if (sg_str_among(text, "m M")) {
        return (int64_t) number * SG_MIB;
    }

    return sg_str_among(text, "g G") ? (int64_t) number * 1024 * SG_MIB : 0;
}


static void
sg_runner_divide_memory(int64_t memory, int64_t parallel)
{
    int64_t piece = memory / 4 / parallel / 2;

    piece = piece < SG_MIN_PIECE ? SG_MIN_PIECE : piece;

    sg_runner.piece_size = piece > SG_MAX_PIECE ? SG_MAX_PIECE : piece;
    sg_runner.max_answer = memory / 2 < SG_MAX_ANSWER ? memory / 2
                                                      : SG_MAX_ANSWER;

    sg_capacity_init(&sg_runner.answer_memory, memory / 2);
    sg_capacity_init(&sg_runner.delivery_memory, memory / 4);
    sg_capacity_init(&sg_runner.site_memory, memory);
}


static sg_exit_e
sg_runner_read_options(json_t *options)
{
    json_t     *given = json_object_get(options, "parallel");
    int64_t     parallel, memory;
    const char *size = sg_option(options, "memory");
    const char *wait = sg_option(options, "outage-wait");

    parallel = given ? json_integer_value(given) : SG_DEFAULT_PARALLEL;
    memory = sg_runner_size(sg_str_trim(sg_cstr(size ? size : "128m")));
    sg_runner.outage_wait = (int64_t) sg_time_length(
        sg_str_trim(sg_cstr(wait ? wait : "1m")));

    if (parallel < 1 || parallel > SG_MAX_PARALLEL) {
        return sg_fail(SG_EXIT_USAGE, "--parallel is from 1 to %d",
                       SG_MAX_PARALLEL);
    }

    if (memory < 32 * SG_MIB) {
        return sg_fail(
            SG_EXIT_USAGE,
            "--memory is a size such as 512m or 2g, and 32m at least");
    }

    if (sg_runner.outage_wait == 0) {
        return sg_fail(SG_EXIT_USAGE,
                       "--outage-wait is a time such as 30s or 10m");
    }

    sg_capacity_init(&sg_runner.scrapes, parallel);
    sg_capacity_init(&sg_runner.deliveries, SG_DELIVERY_PLACES);
    sg_capacity_init(&sg_runner.polls, SG_POLL_PLACES);
    sg_capacity_init(&sg_runner.reports, SG_REPORT_PLACES);
    sg_capacity_init(&sg_runner.first_slices, SG_FIRST_SLICE_THREADS);
    sg_capacity_init(&sg_runner.later_slices, SG_LATER_SLICE_THREADS);
    sg_runner_divide_memory(memory, parallel);

    return SG_EXIT_OK;
}


/*
 * A place takes two descriptors at most, its socket and a file.  If the process
 * may not have so many, every kind of place is cut in proportion, so that the
 * heartbeat always finds a descriptor.
 */
static void
sg_runner_fit_open_files(void)
{
    size_t         i;
    int64_t        allowed, needed = 0;
    struct rlimit  files;
    sg_capacity_t *places[] = { &sg_runner.scrapes, &sg_runner.deliveries,
                                &sg_runner.polls, &sg_runner.reports };

    if (getrlimit(RLIMIT_NOFILE, &files) != 0) {
        return;
    }

    files.rlim_cur = files.rlim_max;
    (void) setrlimit(RLIMIT_NOFILE, &files);

    for (i = 0; i < sg_countof(places); i++) {
        needed += 2 * places[i]->size;
    }

    if (files.rlim_max >= (rlim_t) needed + SG_SPARE_FILES) {
        return;
    }

    allowed = (int64_t) files.rlim_max - SG_SPARE_FILES;

    for (i = 0; i < sg_countof(places); i++) {
        places[i]->size = allowed > 0 ? 1 + places[i]->size * allowed / needed
                                      : 1;
    }

    sg_say("the limit of open files allows only %lld inputs at once; "
           "raise it to %lld",
           (long long) sg_runner.scrapes.size,
           (long long) needed + SG_SPARE_FILES);
}


/* With the signals unblocked, a second one ends the process at once. */
static void
sg_runner_signalled(int fd, uint32_t events)
{
    struct signalfd_siginfo info;

    if (read(fd, &info, sizeof(info)) == sizeof(info)) {
        (void) pthread_sigmask(SIG_UNBLOCK, &sg_stop_signals, NULL);
        sg_task_leases_stop();
    }
}


static bool
sg_runner_catch_signals(void)
{
    int fd;

    (void) signal(SIGPIPE, SIG_IGN);
    (void) signal(SIGXFSZ, SIG_IGN);

    /* A shell starts its background jobs with SIGINT ignored. */

    (void) signal(SIGINT, SIG_DFL);

    (void) sigemptyset(&sg_stop_signals);
    (void) sigaddset(&sg_stop_signals, SIGTERM);
    (void) sigaddset(&sg_stop_signals, SIGINT);
    (void) pthread_sigmask(SIG_BLOCK, &sg_stop_signals, NULL);

    fd = signalfd(-1, &sg_stop_signals, SFD_CLOEXEC | SFD_NONBLOCK);

    return fd != -1 && sg_loop_watch(fd, EPOLLIN, sg_runner_signalled);
}


static bool
sg_runner_prepare(void)
{
    char hex[SG_DIGEST_HEX_LEN + 1];

    (void) umask(S_IRWXO);
    sg_runner_fit_open_files();

    /* So that destinations which hang delay no other workspace's delivery. */

    sg_runner.deliveries.reserve = sg_runner.deliveries.size / 4 * 3;
    sg_runner.delivery_memory.reserve = sg_runner.delivery_memory.size / 4 * 3;

    if (!sg_random_hex(hex)) {
        return false;
    }

    memcpy(sg_runner.id, hex, sizeof(sg_runner.id) - 1);
    sg_runner.ticket_secret = sg_digest(sg_runner.gate.token);

    return sg_loop_init() && sg_runner_catch_signals() && sg_disk_init()
           && sg_transfers_init(
               sg_runner.gate.authorities,
               sg_runner.scrapes.size + sg_runner.deliveries.size
                   + sg_runner.polls.size + sg_runner.reports.size);
}


static bool
sg_runner_has_stopped(void)
{
    return sg_runner.stopping && sg_task_leases.count == 0 && sg_disk_is_idle()
           && sg_claims_are_idle() && sg_heartbeat_is_idle()
           && sg_spool_scan_is_idle();
}


static sg_exit_e
sg_runner_run(void)
{
    if (!sg_runner_prepare()) {
        return sg_fail(SG_EXIT_FAILED, "the runner cannot start: %s",
                       strerror(errno));
    }

    sg_claims_start();

    while (!sg_runner_has_stopped()) {
        sg_loop_run_once();
    }

    sg_transfers_close();
    sg_disk_close();

    return sg_runner.exit_code;
}


sg_exit_e
sg_runner_main(json_t *options)
{
    sg_exit_e code = sg_runner_read_options(options);

    if (code != SG_EXIT_OK) {
        return code;
    }

    code = sg_client_open(&sg_runner.gate, options, true);

    if (code == SG_EXIT_OK) {
        code = sg_runner_run();
    }

    sg_client_close(&sg_runner.gate);

    return code;
}
