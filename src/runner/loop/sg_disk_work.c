#include "runner/loop/sg_disk_work.h"

#include <pthread.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>

#include "core/base/sg_assert.h"
#include "core/base/sg_str.h"


/* Syncs mostly wait, and a journal commits several of them at once. */
#define SG_IO_THREADS   4
#define SG_SYNC_THREADS 8

typedef struct {
    sg_list_t      waiting;
    pthread_cond_t arrival;
} sg_disk_queue_t;


/* The lock covers the queues, the list of finished work and "closing". */
static pthread_mutex_t sg_disk_lock = PTHREAD_MUTEX_INITIALIZER;
static sg_list_t       sg_disk_finished;
static bool            sg_disk_closing;

static sg_disk_queue_t sg_disk_queues[] = {
    [SG_DISK_IO] = { .arrival = PTHREAD_COND_INITIALIZER },
    [SG_DISK_SYNC] = { .arrival = PTHREAD_COND_INITIALIZER },
};

static pthread_t sg_disk_threads[SG_IO_THREADS + SG_SYNC_THREADS];
static int       sg_disk_notify;
static size_t    sg_disk_busy;


static void *
sg_disk_thread(void *data)
{
    sg_list_t       *link;
    sg_disk_work_t  *w;
    sg_disk_queue_t *queue = data;

    (void) pthread_mutex_lock(&sg_disk_lock);

    while (!sg_disk_closing) {
        link = sg_list_shift(&queue->waiting);

        if (link == NULL) {
            (void) pthread_cond_wait(&queue->arrival, &sg_disk_lock);
            continue;
        }

        (void) pthread_mutex_unlock(&sg_disk_lock);

        w = sg_container(link, sg_disk_work_t, link);
        w->work(w->data);

        (void) pthread_mutex_lock(&sg_disk_lock);

        if (sg_list_is_empty(&sg_disk_finished)) {
            (void) eventfd_write(sg_disk_notify, 1);
        }

        sg_list_append(&sg_disk_finished, link);
    }

    (void) pthread_mutex_unlock(&sg_disk_lock);

    return NULL;
}


static void
sg_disk_notified(int fd, uint32_t events)
{
    eventfd_t       count;
    sg_list_t       finished, *link;
    sg_disk_work_t *w;

    (void) eventfd_read(fd, &count);
    sg_list_init(&finished);

    (void) pthread_mutex_lock(&sg_disk_lock);
    sg_list_move(&finished, &sg_disk_finished);
    (void) pthread_mutex_unlock(&sg_disk_lock);

    while ((link = sg_list_shift(&finished))) {
        w = sg_container(link, sg_disk_work_t, link);
        w->busy = false;
        sg_disk_busy--;
        w->done(w->data);
    }
}


void
sg_disk_run(sg_disk_work_t *w, sg_disk_queue_e queue, sg_handler_pt work,
            sg_handler_pt done, void *data)
{
    sg_assert_only(!w->busy);

    *w = (sg_disk_work_t){ .work = work,
                           .done = done,
                           .data = data,
                           .busy = true };
    sg_disk_busy++;

    (void) pthread_mutex_lock(&sg_disk_lock);
    sg_list_append(&sg_disk_queues[queue].waiting, &w->link);
    (void) pthread_mutex_unlock(&sg_disk_lock);

    (void) pthread_cond_signal(&sg_disk_queues[queue].arrival);
}


bool
sg_disk_is_idle(void)
{
    return sg_disk_busy == 0;
}


bool
sg_disk_init(void)
{
    size_t          i;
    sg_disk_queue_e queue;

    sg_list_init(&sg_disk_finished);
    sg_list_init(&sg_disk_queues[SG_DISK_IO].waiting);
    sg_list_init(&sg_disk_queues[SG_DISK_SYNC].waiting);

    sg_disk_notify = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);

    if (sg_disk_notify == -1
        || !sg_loop_watch(sg_disk_notify, EPOLLIN, sg_disk_notified))
    {
        return false;
    }

    for (i = 0; i < sg_countof(sg_disk_threads); i++) {
        queue = i < SG_IO_THREADS ? SG_DISK_IO : SG_DISK_SYNC;

        if (pthread_create(&sg_disk_threads[i], NULL, sg_disk_thread,
                           &sg_disk_queues[queue])
            != 0)
        {
            return false;
        }
    }

    return true;
}


void
sg_disk_close(void)
{
    size_t i;

    (void) pthread_mutex_lock(&sg_disk_lock);
    sg_disk_closing = true;
    (void) pthread_mutex_unlock(&sg_disk_lock);

    for (i = 0; i < sg_countof(sg_disk_queues); i++) {
        (void) pthread_cond_broadcast(&sg_disk_queues[i].arrival);
    }

    for (i = 0; i < sg_countof(sg_disk_threads); i++) {
        (void) pthread_join(sg_disk_threads[i], NULL);
    }
}
