/*
 * One attempt to send one file of a delivery, to a webhook or to S3:
 *
 *   1. It waits for a place, and then for the memory of its snapshot.
 *   2. Threads measure the body and make its digests, a slice at a time.  Only
 *      some of the threads do that, so that other disk work goes on.
 *   3. It is sent, on a connection of its own.  The memory is given back once
 *      the body is out, since the answer may take long.
 *
 * A destination can hold an upload until its timeout.  So most places and most
 * of the memory are reserved for workspaces that hold none.
 */

#ifndef SG_UPLOAD_H
#define SG_UPLOAD_H

#include "runner/delivery/sg_upload_body.h"
#include "runner/task/sg_task_lease.h"


/* The longest ms between two attempts, whatever Retry-After asks for. */
#define SG_MAX_RETRY 3600000

typedef enum {
    SG_UPLOAD_SENT,
    SG_UPLOAD_FAILED,     /* another attempt may succeed */
    SG_UPLOAD_REFUSED,    /* none will */
    SG_UPLOAD_INTERRUPTED /* by the runner itself; this was no attempt */
} sg_upload_e;

typedef struct sg_upload_s sg_upload_t;

/* What differs between kinds of destination. */
typedef struct {
    /* Sets the body's digests up.  Otherwise it fails, and returns false. */
    bool (*begin)(sg_upload_t *u);

    /* Calls sg_upload_open(), and adds the method and the headers. */
    void (*open)(sg_upload_t *u);

    /* Fails the upload for an answer whose status is 300 or more. */
    void (*judge)(sg_upload_t *u);

    const char *too_large; /* the message */
} sg_upload_protocol_t;

/* The caller sets the first four, and leaves the rest zero. */
struct sg_upload_s {
    sg_task_lease_t            *lease;
    const sg_upload_protocol_t *protocol;
    int64_t                     part; /* from 1 */
    sg_upload_body_t            body;

    /* These are the result.  The error is for the customer, and has no secret. */
    sg_upload_e result;
    char        error[256];
    int64_t     retry_after; /* in ms, or 0 */

    bool          running; /* until "done" is called */
    sg_handler_pt done;
    void         *data;
    int64_t       timestamp; /* of a webhook's signatures */

    sg_share_t     place;
    sg_share_t     memory;
    sg_share_t     thread;
    sg_disk_work_t work;

    sg_transfer_t transfer;
    bool          saw_private; /* an address that it may not connect to */
    bool          saw_allowed;
    curl_off_t    sent;
    uint64_t      moved; /* when "sent" last grew */
    sg_timer_t    silence;
    sg_timer_t    grace;
};


void sg_upload_start(sg_upload_t *u, sg_handler_pt done, void *data);

/*
 * Interrupts it if the lease is lost or the task is cancelled.  If the lease is
 * only to be handed back, an upload that has its place goes on; but when the
 * runner stops, for two seconds at most.
 */
void sg_upload_lease_changed(sg_upload_t *u);

/* These are for protocols.  The request is a POST of the body. */
void sg_upload_open(sg_upload_t *u, const char *url);
void sg_upload_fail(sg_upload_t *u, sg_upload_e result, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

#define sg_upload_text(u, path) sg_task_text((u)->lease->task, path)

#define SG_ANSWERED "The destination answered with status %ld"

#endif
