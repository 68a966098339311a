/*
 * One try of one input: the request to the gated route, and what its answer
 * means.  It holds a place of sg_runner.scrapes from before its input is read
 * until its outcome is written, so a slow disk slows the scraping down.
 */

#ifndef SG_SCRAPE_H
#define SG_SCRAPE_H

#include "jobs/sg_job_ticket.h"
#include "runner/batch/sg_progress.h"
#include "runner/loop/sg_transfer.h"
#include "runner/sites/sg_sites.h"


typedef enum {
    SG_SCRAPE_ANSWERED,    /* by the scraper, for good; with "code" an error */
    SG_SCRAPE_REFUSED,     /* by the gate, for good */
    SG_SCRAPE_TROUBLE,     /* "trouble" says what kind */
    SG_SCRAPE_TARGET_BUSY, /* it has not reached the scraper */
    SG_SCRAPE_TARGET_FAILED, /* or has blocked the scraper */
    SG_SCRAPE_NO_CREDITS,
    SG_SCRAPE_STOPS_BATCH /* no other input would fare better */
} sg_scrape_verdict_e;

typedef struct {
    sg_list_t        link; /* in the queue for reading, sending or writing */
    void            *batch;
    sg_open_input_t *input; /* NULL for a new one, until it has been read */
    bool             alone; /* nothing else of the batch was under way */

    /* The input.  A long one is not kept, and its body is in a file. */
    int64_t          offset;
    size_t           line_size;
    sg_buffer_t      text;
    sg_body_buffer_t body;
    size_t           sent;

    sg_transfer_t transfer;
    int64_t       began; /* when it was sent, in ms */
    sg_site_try_t at_site;

    /* What sg_scrape_judge() has found. */
    sg_scrape_verdict_e verdict;
    sg_trouble_e        trouble;
    bool        unreachable; /* the gate or the scraper took no connection */
    int64_t     retry_after; /* in ms */
    int64_t     cost;
    const char *type;
    bool        truncated;
    unsigned    target_status; /* if that is why it has no records */
    char        code[64];      /* why it has no records */
    char        message[512];

    bool              has_reply; /* the gate has come as far as the target */
    sg_target_reply_t reply;

    /* What reading or writing it has given. */
    int          err;
    sg_outcome_t outcome;
    uint64_t     results_size;
} sg_scrape_t;


/*
 * Posts the input to the URL in the batch's spec, and calls "done" with the
 * scrape.  A large answer goes to a file in "directory".
 */
void sg_scrape_send(sg_scrape_t *s, json_t *batch, const char *directory,
                    sg_handler_pt done);

/* Sets the verdict from the transfer, which must not have failed with "err". */
void sg_scrape_judge(sg_scrape_t *s);

void sg_scrape_free(sg_scrape_t *s);

#endif
