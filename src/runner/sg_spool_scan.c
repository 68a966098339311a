#include "runner/sg_spool_scan.h"

#include "jobs/sg_task.h"
#include "runner/task/sg_gate_call.h"
#include "runner/task/sg_runner_state.h"


#define SG_SCAN_TIMEOUT  60000 /* ms */
#define SG_SCAN_RETRY    2000
#define SG_SCAN_ATTEMPTS 5


static void sg_spool_scan_begin(void *data);

static sg_timer_t     sg_scan_timer = { .handler = sg_spool_scan_begin };
static sg_gate_call_t sg_scan_call;
static bool           sg_scan_is_wanted;
static int            sg_scan_failures;


static void sg_spool_scan_answered(void *data);


static void
sg_spool_scan_ask(const char *cursor)
{
    if (!sg_runner.stopping) {
        sg_gate_call(&sg_scan_call, "POST", "work/recover",
                     json_pack("{ss}", "cursor", cursor), SG_SCAN_TIMEOUT,
                     sg_spool_scan_answered, NULL);
    }
}


static void
sg_spool_scan_begin(void *data)
{
    if (!sg_gate_call_is_busy(&sg_scan_call)) {
        sg_scan_is_wanted = false;
        sg_spool_scan_ask("");
    }
}


/* If this runner gives up, the gate asks for the scan again later. */
static void
sg_spool_scan_answered(void *data)
{
    const char *next = sg_task_text(sg_scan_call.answer, "next");

    if (sg_scan_is_wanted) {
        sg_timer_set(&sg_scan_timer, 0);

    } else if (!sg_gate_call_succeeded(&sg_scan_call)) {
        sg_say("the scan of the spool: %s", sg_gate_call_error(&sg_scan_call));

        if (++sg_scan_failures < SG_SCAN_ATTEMPTS) {
            sg_timer_set(&sg_scan_timer, SG_SCAN_RETRY);
        }

    } else if (*next) {
        sg_spool_scan_ask(next);
        return;
    }

    sg_gate_call_free(&sg_scan_call);
}


void
sg_spool_scan_start(void)
{
    sg_scan_is_wanted = true;
    sg_scan_failures = 0;
    sg_timer_set(&sg_scan_timer, 0);
}


bool
sg_spool_scan_is_idle(void)
{
    return !sg_gate_call_is_busy(&sg_scan_call);
}
