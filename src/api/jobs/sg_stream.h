/*
 * The steps that send an answer which is made from a batch's files while it is
 * sent.  It may have gigabytes, so it passes through one buffer of a fixed size:
 *
 *   fill  A thread makes the next chunk in the buffer.
 *   send  Passes the buffer to nginx, after the header if it is the first, and
 *         goes back to "fill".  A chunk that is not full is the last, and ends
 *         the request.
 *
 * The buffer belongs either to the thread or to nginx's output, never to both:
 * it is filled again only when nginx has sent all of it.  A slow client
 * therefore slows the reading, and no memory piles up.  After the header, a
 * failure can only break the answer off.
 */

#ifndef SG_STREAM_H
#define SG_STREAM_H

#include "api/sg_thread_task.h"


#define SG_CHUNK 131072

/* Make this the first member of the request's thread task. */
typedef struct {
    sg_thread_task_t thread_task;

    /* A thread task's work: adds to "chunk" and "len", or sets "err". */
    bool (*fill)(sg_thread_task_t *thread_task);

    const char *type;
    off_t       size; /* of the whole answer, or -1 if it is not known */

    ngx_queue_t link;      /* among the large streams, if it is one */
    uint64_t    workspace; /* its fingerprint */
    int         err;
    size_t      len;
    ngx_buf_t   buf;
    uint8_t     chunk[SG_CHUNK];
} sg_stream_t;

#define sg_stream_of(api) ((sg_stream_t *) (api)->thread_task)


/*
 * Counts a stream that may hold a megabyte or more.  If the workspace has too
 * many of those, it sets an error as the answer and returns false.
 */
bool sg_stream_admit_large(sg_api_t *api);

/* The thread task's "close" must call this. */
void sg_stream_close(sg_thread_task_t *thread_task);

/* Logs that the files of api->task cannot be read, and answers so. */
ngx_int_t sg_stream_fail(sg_api_t *api, int err);

ngx_int_t sg_stream_fill(sg_api_t *api);
ngx_int_t sg_stream_send(sg_api_t *api);

#endif
