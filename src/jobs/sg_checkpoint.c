#include "jobs/sg_checkpoint.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "jobs/sg_task.h"


#define SG_CHECKPOINT_VERSION 1
#define SG_PATH_SIZE          (PATH_MAX + NAME_MAX + 2)

/* How often a step is repeated when another writer has come between. */
#define SG_MAX_RACES 64

/* The numbers in the names of a directory.  Each is -1 if there is none. */
typedef struct {
    int64_t task;    /* the highest of a checkpoint */
    int64_t earlier; /* the highest of a checkpoint below a given number */
    int64_t results; /* the highest of a results file */
} sg_numbers_t;

typedef int (*sg_rename_pt)(const char *from, const char *to);


static const char *
sg_checkpoint_path(const sg_spool_t *spool, int64_t number,
                   char path[SG_PATH_SIZE])
{
    (void) snprintf(path, SG_PATH_SIZE, "%s/" SG_TASK_PREFIX "%lld", spool->dir,
                    (long long) number);

    return path;
}


static bool
sg_checkpoint_numbers(const sg_spool_t *spool, int64_t below,
                      sg_numbers_t *numbers)
{
    int            err;
    int64_t        task, results;
    DIR           *dir = opendir(spool->dir);
    struct dirent *entry;

    if (dir == NULL) {
        return false;
    }

    *numbers = (sg_numbers_t){ -1, -1, -1 };

    for (errno = 0; (entry = readdir(dir)); errno = 0) {
        task = sg_name_number(entry->d_name, SG_TASK_PREFIX);
        results = sg_name_number(entry->d_name, SG_RESULTS_PREFIX);

        numbers->task = MAX(numbers->task, task);
        numbers->results = MAX(numbers->results, results);

        if (task < below) {
            numbers->earlier = MAX(numbers->earlier, task);
        }
    }

    err = errno;
    (void) closedir(dir);
    errno = err;

    return err == 0;
}


/*
 * The directory is listed again after the file has been made, because a number
 * is free once more when a later writer has removed it.
 */
int64_t
sg_checkpoint_reserve(const sg_spool_t *spool, int64_t least)
{
    int          i, fd;
    char         path[SG_PATH_SIZE];
    int64_t      highest, number = -1;
    sg_numbers_t numbers;

    for (i = 0; i < SG_MAX_RACES; i++) {
        if (!sg_checkpoint_numbers(spool, 0, &numbers)) {
            return -1;
        }

        if (number != -1 && number == numbers.task) {
            return number;
        }

        highest = MAX(numbers.task, numbers.results);
        number = MAX(highest + 1, least);

        fd = open(sg_checkpoint_path(spool, number, path),
                  O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, SG_SPOOL_FILE_MODE);

        if (fd != -1) {
            (void) sg_spool_adopt(spool, fd);
            (void) close(fd);

        } else if (errno == EEXIST) {
            number = -1;

        } else {
            return -1;
        }
    }

    errno = EAGAIN;

    return -1;
}


/* Fails with EBADMSG if the file is only reserved, or is no checkpoint. */
static json_t *
sg_checkpoint_load(const char *path)
{
    int     err;
    FILE   *file = fopen(path, "re");
    json_t *root, *task = NULL;

    if (file == NULL) {
        return NULL;
    }

    errno = 0;
    root = json_loadf(file, 0, NULL);
    err = ferror(file) || errno == ENOMEM ? errno : EBADMSG;

    if (sg_task_number(root, "version") == SG_CHECKPOINT_VERSION
        && json_is_object(sg_task_get(root, "task")))
    {
        task = json_incref(sg_task_get(root, "task"));
    }

    json_decref(root);
    (void) fclose(file);
    errno = err;

    return task;
}


/*
 * A file that was passed over may be written meanwhile, and the lower ones then
 * removed.  So the search begins again when it runs out of files, and gives up
 * only when it has done so twice.
 */
json_t *
sg_checkpoint_read(const sg_spool_t *spool)
{
    int          races = 0, passes = 0;
    char         path[SG_PATH_SIZE];
    json_t      *task;
    sg_numbers_t numbers = { .earlier = INT64_MAX };

    while (races < SG_MAX_RACES) {
        if (!sg_checkpoint_numbers(spool, numbers.earlier, &numbers)) {
            return NULL;
        }

        if (numbers.earlier == -1) {
            if (++passes == 2) {
                errno = ENOENT;
                return NULL;
            }

            numbers.earlier = INT64_MAX;
            continue;
        }

        task = sg_checkpoint_load(
            sg_checkpoint_path(spool, numbers.earlier, path));

        if (task || (errno != EBADMSG && errno != ENOENT)) {
            return task;
        }

        if (errno == ENOENT) {
            numbers.earlier = INT64_MAX;
            races++;
        }
    }

    errno = EAGAIN;

    return NULL;
}


static int
sg_rename_unless_taken(const char *from, const char *to)
{
    return link(from, to) == 0 ? unlink(from) : -1;
}


static bool
sg_checkpoint_replace(const sg_spool_t *spool, const char *path,
                      const char *text, sg_rename_pt give_name)
{
    int  fd, err;
    bool written;
    char temp[SG_PATH_SIZE];

    (void) snprintf(temp, sizeof(temp), "%s/temp.XXXXXX", spool->dir);

    fd = mkstemp(temp);
    if (fd == -1) {
        return false;
    }

    written = fchmod(fd, SG_SPOOL_FILE_MODE) == 0 && sg_spool_adopt(spool, fd)
              && sg_spool_write(fd, sg_cstr(text)) && fdatasync(fd) == 0
              && give_name(temp, path) == 0;
    err = errno;

    if (!written) {
        (void) unlink(temp);
    }

    (void) close(fd);
    errno = err;

    return written;
}


static bool
sg_checkpoint_store(const sg_spool_t *spool, const char *path, json_t *task,
                    sg_rename_pt give_name)
{
    bool    written;
    json_t *root = json_pack("{si sO}", "version", SG_CHECKPOINT_VERSION,
                             "task", task);
    char   *text = json_dumps(root, JSON_COMPACT);

    json_decref(root);

    errno = ENOMEM;
    written = text && sg_checkpoint_replace(spool, path, text, give_name);
    free(text);

    return written;
}


/* A failure leaves files that do not count, so it is not reported. */
static void
sg_checkpoint_remove_from(const sg_spool_t *spool, int64_t number)
{
    char         path[SG_PATH_SIZE];
    sg_numbers_t numbers = { .earlier = number };

    if (!sg_spool_sync_names(spool)) {
        return;
    }

    do {
        (void) unlink(sg_checkpoint_path(spool, numbers.earlier, path));
    } while (sg_checkpoint_numbers(spool, numbers.earlier, &numbers)
             && numbers.earlier != -1);
}


bool
sg_checkpoint_write(const sg_spool_t *spool, int64_t number, json_t *task)
{
    int          err;
    bool         written;
    char         path[SG_PATH_SIZE];
    sg_numbers_t numbers;

    written = sg_checkpoint_store(
        spool, sg_checkpoint_path(spool, number, path), task, rename);
    err = errno;

    if (!sg_checkpoint_numbers(spool, number, &numbers)) {
        return false;
    }

    if (numbers.task > number) {
        errno = ESTALE;
        return false;
    }

    if (written && numbers.earlier != -1) {
        sg_checkpoint_remove_from(spool, numbers.earlier);
    }

    errno = err;

    return written;
}


static const char *
sg_delivery_path(const sg_spool_t *spool, const char *id,
                 char path[SG_PATH_SIZE])
{
    (void) snprintf(path, SG_PATH_SIZE, "%s/" SG_DELIVERY_PREFIX "%.*s",
                    spool->dir, SG_TASK_ID_SIZE, id);

    return path;
}


bool
sg_checkpoint_write_delivery(const sg_spool_t *spool, json_t *delivery)
{
    int  err;
    char path[SG_PATH_SIZE];

    (void) sg_delivery_path(spool, sg_task_text(delivery, "id"), path);

    if (sg_checkpoint_store(spool, path, delivery, rename)) {
        return true;
    }

    /* Credentials must not outlast their delivery because the disk is full. */

    if (sg_task_get(delivery, "finished")) {
        err = errno;
        (void) unlink(path);
        errno = err;
    }

    return false;
}


bool
sg_checkpoint_add_delivery(const sg_spool_t *spool, json_t *delivery)
{
    char path[SG_PATH_SIZE];

    return sg_checkpoint_store(
        spool, sg_delivery_path(spool, sg_task_text(delivery, "id"), path),
        delivery, sg_rename_unless_taken);
}


json_t *
sg_checkpoint_read_delivery(const sg_spool_t *spool, const char *id)
{
    char path[SG_PATH_SIZE];

    return sg_checkpoint_load(sg_delivery_path(spool, id, path));
}
