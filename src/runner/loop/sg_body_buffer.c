#include "runner/loop/sg_body_buffer.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "jobs/sg_spool.h"
#include "runner/loop/sg_disk_work.h"


typedef struct {
    sg_disk_work_t work;
    int            file;
} sg_closing_t;


bool
sg_body_buffer_flush(sg_body_buffer_t *body, const char *directory)
{
    char path[PATH_MAX + sizeof("/temp.XXXXXX")];

    if (!body->has_file) {
        (void) snprintf(path, sizeof(path), "%s/temp.XXXXXX", directory);

        body->file = mkostemp(path, O_CLOEXEC);
        if (body->file == -1) {
            return false;
        }

        body->has_file = true;
        (void) unlink(path);
    }

    if (!sg_spool_write(body->file, sg_view(body->tail))) {
        return false;
    }

    body->in_file += body->tail.len;
    body->tail.len = 0;

    return true;
}


/*
 * The memory comes from mmap(), because malloc() would keep it for its thread
 * afterwards, past the runner's --memory.
 */
uint8_t *
sg_body_buffer_load(sg_body_buffer_t *body)
{
    static uint8_t empty[1];

    uint8_t *whole;

    if (body->in_file == 0) {
        return body->tail.len ? body->tail.data : empty;
    }

    whole = mmap(NULL, sg_body_buffer_size(body), PROT_READ | PROT_WRITE,
                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);

    if (whole == MAP_FAILED) {
        return NULL;
    }

    errno = EIO;

    if (pread(body->file, whole, body->in_file, 0) != (ssize_t) body->in_file) {
        (void) munmap(whole, sg_body_buffer_size(body));
        return NULL;
    }

    memcpy(whole + body->in_file, body->tail.data, body->tail.len);

    return whole;
}


void
sg_body_buffer_unload(sg_body_buffer_t *body, uint8_t *whole)
{
    if (whole && body->in_file) {
        (void) munmap(whole, sg_body_buffer_size(body));
    }

    sg_body_buffer_free(body);
}


void
sg_body_buffer_free(sg_body_buffer_t *body)
{
    if (body->has_file) {
        (void) close(body->file);
    }

    sg_buffer_free(&body->tail);
    *body = (sg_body_buffer_t){ 0 };
}


static void
sg_close_in_thread(void *data)
{
    (void) close(((sg_closing_t *) data)->file);
}


void
sg_body_buffer_discard(sg_body_buffer_t *body)
{
    sg_closing_t *closing;

    if (body->has_file) {
        closing = sg_new(sg_closing_t);
        closing->file = body->file;
        body->has_file = false;
        sg_disk_run(&closing->work, SG_DISK_IO, sg_close_in_thread, free,
                    closing);
    }

    sg_body_buffer_free(body);
}
