/*
 * Shows a job's progress on standard error.  On a terminal one line is redrawn;
 * otherwise a line is printed for each tenth of the inputs.  What the job waits
 * for gets a line of its own in both cases, whenever that changes.
 */

#ifndef SG_PROGRESS_BAR_H
#define SG_PROGRESS_BAR_H

#include "client/sg_tool.h"


/* Starts as all zeroes. */
typedef struct {
    int  next_tenth;
    bool open;        /* the cursor is in the bar's line */
    char waiting[64]; /* the code that was shown last */
} sg_progress_bar_t;


void sg_progress_bar_draw(sg_progress_bar_t *bar, json_t *progress);

/* Ends the bar's line, so that a message can follow. */
void sg_progress_bar_end(sg_progress_bar_t *bar);

#endif
