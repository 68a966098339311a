#include "runner/sg_runner.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "jobs/sg_spool.h"
#include "os/sg_clock.h"
#include "runner/sg_batch.h"
#include "runner/sg_deliver.h"
#include "runner/sg_watch.h"


#define SG_SEATS         512
#define SG_PARALLEL      256
#define SG_MOST_PARALLEL 4096
#define SG_ASK_EVERY     200 /* ms */
#define SG_ASK_AGAIN     2000
#define SG_ASK_PATIENCE  10000
#define SG_LATER         60000

/* A seat keeps its connection to the gate from turn to turn. */
typedef struct {
    sg_turn_t   turn;
    atomic_bool taken;
} sg_seat_t;


static sg_crew_t sg_crew;
static sg_seat_t sg_seats[SG_SEATS];


static void
sg_remove_run(sg_turn_t *turn)
{
    sg_spool_t spool;

    sg_spool_init(&spool, turn->task);

    if (sg_spool_remove(&spool)) {
        sg_turn_end(turn, true, 0);
        return;
    }

    sg_turn_log(turn, "%s cannot be removed: %s", spool.dir, strerror(errno));
    sg_turn_again(turn, SG_LATER);
}


static void *
sg_seat_run(void *data)
{
    sg_seat_t *seat = data;
    sg_turn_t *turn = &seat->turn;

    if (sg_task_is(turn->task, "kind", "batch")) {
        sg_batch_run(turn);

    } else if (sg_task_is(turn->task, "kind", "watch")) {
        sg_watch_run(turn);

    } else if (sg_task_is(turn->task, "kind", "deliver")) {
        sg_deliver_run(turn);

    } else if (sg_task_is(turn->task, "kind", "remove")) {
        sg_remove_run(turn);

    } else {
        sg_turn_log(turn, "%s", "this kind of task needs a newer runner");
        sg_turn_again(turn, SG_LATER);
    }

    sg_turn_forget(turn);
    seat->taken = false;

    return NULL;
}


static int
sg_seats_free(void)
{
    int i, n = 0;

    for (i = 0; i < SG_SEATS; i++) {
        n += !sg_seats[i].taken;
    }

    return n;
}


/* A turn that cannot begin is silent, and so goes to another runner. */
static void
sg_seat_take(const sg_client_t *gate, json_t *claim, int64_t ttl,
             uint64_t asked)
{
    int        i;
    pthread_t  thread;
    sg_seat_t *seat;

    for (i = 0; i < SG_SEATS && sg_seats[i].taken; i++) { /* void */
    }

    seat = &sg_seats[i];

    if (i == SG_SEATS
        || (seat->turn.gate.curl == NULL
            && !sg_client_copy(&seat->turn.gate, gate)))
    {
        return;
    }

    seat->taken = true;
    seat->turn.crew = &sg_crew;
    sg_turn_begin(&seat->turn, claim, ttl, asked);

    if (pthread_create(&thread, NULL, sg_seat_run, seat) == 0) {
        (void) pthread_detach(thread);
        return;
    }

    sg_turn_log(&seat->turn, "%s", "no thread can be started");
    sg_turn_forget(&seat->turn);
    seat->taken = false;
}


/* Asking for none still tells the gate that a runner is alive. */
static sg_exit_e
sg_runner_ask(sg_client_t *gate)
{
    int       most = sg_seats_free();
    size_t    i;
    json_t   *body, *claim, *answer = NULL;
    uint64_t  asked = sg_now();
    sg_exit_e code;

    sg_crew.full = most == 0;

    body = json_pack("{si}", "most",
                     most < SG_MAX_CLAIMED_TASKS ? most : SG_MAX_CLAIMED_TASKS);
    code = sg_client_call(gate, "POST", "work", body, &answer);

    if (gate->quiet && code == SG_EXIT_OK) {
        (void) sg_fail(code, "%s answers now", gate->url);
    }

    gate->quiet = code != SG_EXIT_OK;

    json_array_foreach(json_object_get(answer, "turns"), i, claim)
    {
        sg_seat_take(gate, claim, sg_task_number(answer, "ttl_ms"), asked);
    }

    json_decref(answer);
    json_decref(body);

    if (i == 0 && !sg_crew.stopping) {
        sg_sleep(code == SG_EXIT_OK ? SG_ASK_EVERY : sg_jitter(SG_ASK_AGAIN));
    }

    return code;
}


static void
sg_runner_stop(int signal)
{
    sg_crew.stopping = true;
}


static void
sg_runner_prepare(void)
{
    struct rlimit    files;
    struct sigaction once = { .sa_handler = sg_runner_stop,
                              .sa_flags = SA_RESETHAND | SA_RESTART };

    (void) sigaction(SIGTERM, &once, NULL);
    (void) sigaction(SIGINT, &once, NULL);
    (void) signal(SIGPIPE, SIG_IGN);
    (void) signal(SIGXFSZ, SIG_IGN);
    (void) umask(S_IRWXO);

    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = files.rlim_max;
        (void) setrlimit(RLIMIT_NOFILE, &files);
    }
}


sg_exit_e
sg_runner_main(json_t *options)
{
    int         i;
    json_t     *parallel = json_object_get(options, "parallel");
    sg_exit_e   code;
    sg_client_t gate;

    sg_crew.parallel = parallel ? json_integer_value(parallel) : SG_PARALLEL;

    if (sg_crew.parallel < 1 || sg_crew.parallel > SG_MOST_PARALLEL) {
        return sg_fail(SG_EXIT_USAGE, "--parallel is from 1 to %d",
                       SG_MOST_PARALLEL);
    }

    code = sg_client_open(&gate, options, true);

    if (code == SG_EXIT_OK) {
        sg_crew.secret = sg_digest(gate.token);
        sg_transfer_authorities = gate.authorities;
        sg_client_set_timeout(&gate, SG_ASK_PATIENCE);
        sg_runner_prepare();
    }

    /* Only a wrong token or address is not worth waiting out. */

    while (code == SG_EXIT_OK && !sg_crew.stopping) {
        code = sg_runner_ask(&gate);
        code = code == SG_EXIT_DENIED || code == SG_EXIT_USAGE ? code
                                                               : SG_EXIT_OK;
    }

    sg_crew.stopping = true;

    while (sg_seats_free() < SG_SEATS) {
        sg_sleep(SG_ASK_EVERY / 10);
    }

    for (i = 0; i < SG_SEATS; i++) {
        sg_client_close(&sg_seats[i].turn.gate);
    }

    sg_client_close(&gate);

    return code;
}
