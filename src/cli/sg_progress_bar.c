#include "cli/sg_progress_bar.h"

#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "jobs/sg_task.h"


#define SG_BAR             "########################################"
#define SG_BAR_WIDTH       ((int) sizeof(SG_BAR) - 1)
#define SG_MIN_BAR_WIDTH   10
#define SG_DEFAULT_COLUMNS 80
#define SG_LINE_SIZE       256
#define SG_ERASE_TO_END    "\033[K"


/* Returns how many of "whole" parts are done. */
static int
sg_progress_share(json_t *progress, int whole)
{
    int64_t done = sg_task_number(progress, "done");
    int64_t inputs = sg_task_number(progress, "inputs");

    if (done <= 0 || inputs <= 0) {
        return 0;
    }

    return done < inputs ? (int) ((double) done * whole / (double) inputs)
                         : whole;
}


/*
 * Makes a line of "room" characters at most.  A longer one would wrap, and a
 * carriage return does not reach back to the row above.
 */
static void
sg_progress_line(char line[SG_LINE_SIZE], json_t *progress, int room)
{
    int         width;
    char        figures[SG_LINE_SIZE / 2];
    const char *waiting = sg_task_text(progress, "waiting.code");

    (void) snprintf(figures, sizeof(figures),
                    "%lld of %lld, %lld failed%s%.40s",
                    (long long) sg_task_number(progress, "done"),
                    (long long) sg_task_number(progress, "inputs"),
                    (long long) sg_task_number(progress, "errors"),
                    *waiting ? ", waiting: " : "", waiting);

    width = room - (int) (strlen("[] ") + strlen(figures));
    width = width < SG_BAR_WIDTH ? width : SG_BAR_WIDTH;
    width = width > SG_MIN_BAR_WIDTH ? width : SG_MIN_BAR_WIDTH;

    (void) snprintf(line, SG_LINE_SIZE, "[%-*.*s] %s", width,
                    sg_progress_share(progress, width), SG_BAR, figures);

    if (room < (int) strlen(line)) {
        line[room] = '\0';
    }

    sg_make_printable(line, strlen(line), "", &(uint8_t){ 0 });
}


static void
sg_progress_tell_waiting(sg_progress_bar_t *bar, json_t *progress)
{
    const char *code = sg_task_text(progress, "waiting.code");

    if (*code == '\0'
        || strncmp(code, bar->waiting, sizeof(bar->waiting) - 1) == 0) {
        return;
    }

    (void) snprintf(bar->waiting, sizeof(bar->waiting), "%s", code);

    sg_progress_bar_end(bar);
    sg_say("the job is waiting: %s", sg_task_text(progress, "waiting.message"));
}


void
sg_progress_bar_draw(sg_progress_bar_t *bar, json_t *progress)
{
    char           line[SG_LINE_SIZE];
    int            tenth = sg_progress_share(progress, 10);
    struct winsize size;

    sg_progress_tell_waiting(bar, progress);

    /* Only a terminal has a size, though it may give that as 0. */

    if (ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0) {
        sg_progress_line(line, progress,
                         (size.ws_col ? size.ws_col : SG_DEFAULT_COLUMNS) - 1);
        (void) fprintf(stderr, "\r%s" SG_ERASE_TO_END, line);
        bar->open = true;

    } else if (tenth >= bar->next_tenth
               || !sg_task_is(progress, "status", "running"))
    {
        sg_progress_line(line, progress, SG_LINE_SIZE);
        (void) fprintf(stderr, "%s\n", line);
        bar->next_tenth = tenth + 1;
    }
}


void
sg_progress_bar_end(sg_progress_bar_t *bar)
{
    if (bar->open) {
        (void) fputc('\n', stderr);
        bar->open = false;
    }
}
