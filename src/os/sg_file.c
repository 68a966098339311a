#include "os/sg_file.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>


static void *
sg_file_fail(sg_error_t *error, const char *cause)
{
    (void) snprintf(error->text, sizeof(error->text), "%s", cause);

    return NULL;
}


void *
sg_file_read(const char *path, size_t max, sg_str_t *text, sg_error_t *error)
{
    FILE       *file;
    void       *data;
    struct stat info;

    if (stat(path, &info) == -1) {
        return sg_file_fail(error, strerror(errno));
    }

    if (!S_ISREG(info.st_mode)) {
        return sg_file_fail(error, "not a regular file");
    }

    if ((uint64_t) info.st_size > max) {
        (void) snprintf(error->text, sizeof(error->text),
                        "larger than the limit of %zu bytes", max);
        return NULL;
    }

    file = fopen(path, "rb");
    if (file == NULL) {
        return sg_file_fail(error, strerror(errno));
    }

    data = malloc(info.st_size + 1);

    if (data) {
        *text = sg_str(data, fread(data, 1, info.st_size, file));
    }

    if (data == NULL || ferror(file)) {
        free(data);
        data = sg_file_fail(error, strerror(errno));
    }

    (void) fclose(file);

    return data;
}


bool
sg_file_replace(int dir, const char *path, sg_str_t text, sg_error_t *error)
{
    int         fd;
    bool        ok;
    char        temp[PATH_MAX + sizeof(".XXXXXX")];
    struct stat info;

    (void) snprintf(temp, sizeof(temp), "%s.XXXXXX", path);

    fd = stat(path, &info) == 0 ? mkstemp(temp) : -1;
    if (fd == -1) {
        return sg_file_fail(error, strerror(errno));
    }

    /* A write to a file is short only when the disk is full. */

    errno = ENOSPC;

    ok = write(fd, text.data, text.len) == (ssize_t) text.len
         && fchown(fd, info.st_uid, info.st_gid) == 0
         && fchmod(fd, info.st_mode & 07777) == 0 && fsync(fd) == 0
         && rename(temp, path) == 0;

    if (ok) {
        (void) fsync(dir);

    } else {
        (void) sg_file_fail(error, strerror(errno));
        (void) unlink(temp);
    }

    (void) close(fd);

    return ok;
}


bool
sg_file_secret(const char *path, const char *what, char secret[SG_SECRET_SIZE],
               sg_error_t *error)
{
    bool     valid;
    void    *data;
    sg_str_t text;

    data = sg_file_read(path, SG_SECRET_SIZE - 1, &text, error);
    if (data == NULL) {
        return false;
    }

    text = sg_str_trim(sg_str_without_bom(text));
    valid = text.len && !sg_str_has(text, '\0') && !sg_str_has(text, '\n')
            && !sg_str_has(text, '\r');

    memcpy(secret, text.data, text.len);
    secret[text.len] = '\0';
    free(data);

    (void) snprintf(
        error->text, sizeof(error->text),
        text.len ? "the file must hold the %s alone, on one line of UTF-8"
                 : "the file is empty, and must hold the %s",
        what);

    return valid;
}
