#include "jobs/sg_spool.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "jobs/sg_task.h"


#define SG_SPOOL_PATH_SIZE (PATH_MAX + 32)


void
sg_spool_init(sg_spool_t *spool, json_t *batch)
{
    sg_spool_locate(spool, sg_task_text(batch, "spec.spool"),
                    sg_task_text(batch, "id"));
}


void
sg_spool_locate(sg_spool_t *spool, const char *root, const char *id)
{
    (void) snprintf(spool->dir, sizeof(spool->dir),
                    "%s/" SG_BATCHES_DIRECTORY "/%s", root, id);
}


int64_t
sg_name_number(const char *name, const char *prefix)
{
    size_t digits, len = strlen(prefix);

    if (strncmp(name, prefix, len) != 0) {
        return -1;
    }

    name += len;
    digits = strspn(name, "0123456789");

    if (digits == 0 || digits > 15 || name[digits] != '\0'
        || (digits > 1 && name[0] == '0'))
    {
        return -1;
    }

    return strtoll(name, NULL, 10);
}


static const char *
sg_spool_path(const sg_spool_t *spool, int64_t number,
              char path[SG_SPOOL_PATH_SIZE])
{
    (void) snprintf(path, SG_SPOOL_PATH_SIZE,
                    number == SG_SPOOL_INPUTS ? "%s/" SG_INPUTS_NAME
                                              : "%s/" SG_RESULTS_PREFIX "%lld",
                    spool->dir, (long long) number);

    return path;
}


int
sg_spool_open(const sg_spool_t *spool, int64_t number, int flags)
{
    char path[SG_SPOOL_PATH_SIZE];

    return open(sg_spool_path(spool, number, path),
                flags | O_CLOEXEC | O_NOFOLLOW, SG_SPOOL_FILE_MODE);
}


bool
sg_spool_adopt(const sg_spool_t *spool, int fd)
{
    struct stat dir;

    return geteuid() != 0
           || (stat(spool->dir, &dir) == 0
               && fchown(fd, dir.st_uid, dir.st_gid) == 0);
}


FILE *
sg_spool_read(const sg_spool_t *spool, int64_t number)
{
    char path[SG_SPOOL_PATH_SIZE];

    return fopen(sg_spool_path(spool, number, path), "re");
}


static sg_spool_t
sg_spool_parent(const sg_spool_t *spool)
{
    sg_spool_t parent = *spool;

    *strrchr(parent.dir, '/') = '\0';

    return parent;
}


bool
sg_sync_directory(const char *path)
{
    int  fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    bool synced = fd != -1 && fsync(fd) == 0;

    if (fd != -1) {
        (void) close(fd);
    }

    return synced;
}


bool
sg_spool_create(const sg_spool_t *spool)
{
    sg_spool_t parent = sg_spool_parent(spool);

    return (mkdir(parent.dir, SG_SPOOL_MODE) == 0 || errno == EEXIST)
           && mkdir(spool->dir, SG_SPOOL_MODE) == 0
           && sg_sync_directory(parent.dir);
}


bool
sg_spool_sync_names(const sg_spool_t *spool)
{
    return sg_sync_directory(spool->dir);
}


bool
sg_spool_sync(const sg_spool_t *spool, int fd)
{
    return fsync(fd) == 0 && sg_spool_sync_names(spool);
}


bool
sg_spool_remove(const sg_spool_t *spool)
{
    DIR           *dir = opendir(spool->dir);
    struct dirent *entry;

    if (dir == NULL) {
        return errno == ENOENT;
    }

    while ((entry = readdir(dir))) {
        (void) unlinkat(dirfd(dir), entry->d_name, 0);
    }

    (void) closedir(dir);

    /* A gate and a runner may both be removing it. */
    return rmdir(spool->dir) == 0 || errno == ENOENT;
}


/* A file that has a second name, as in a backup of links, is left alone. */
void
sg_spool_truncate(const sg_spool_t *spool)
{
    int            fd;
    DIR           *dir = opendir(spool->dir);
    struct stat    file;
    struct dirent *entry;

    while (dir && (entry = readdir(dir))) {
        fd = openat(dirfd(dir), entry->d_name,
                    O_WRONLY | O_NOFOLLOW | O_CLOEXEC);

        if (fd == -1) {
            continue;
        }

        if (fstat(fd, &file) == 0 && file.st_nlink == 1) {
            (void) !ftruncate(fd, 0);
        }

        (void) close(fd);
    }

    if (dir) {
        (void) closedir(dir);
    }
}


void
sg_spool_drop_inputs(const sg_spool_t *spool)
{
    char path[SG_SPOOL_PATH_SIZE];

    (void) unlink(sg_spool_path(spool, SG_SPOOL_INPUTS, path));
}


bool
sg_spool_write(int fd, sg_str_t bytes)
{
    ssize_t n;

    while (bytes.len) {
        n = write(fd, bytes.data, bytes.len);

        if (n == -1 && errno != EINTR) {
            return false;
        }

        bytes = n > 0 ? sg_str(bytes.data + n, bytes.len - n) : bytes;
    }

    return true;
}
