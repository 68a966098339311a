#include "jobs/sg_notes.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "jobs/sg_spool.h"


static const char *
sg_note_path(const sg_note_t *note, char path[PATH_MAX])
{
    (void) snprintf(path, PATH_MAX, "%s/" SG_NOTES_DIRECTORY "/%s%s",
                    note->root, note->kind, note->name);

    return path;
}


bool
sg_note_read(const sg_note_t *note, char text[SG_NOTE_SIZE])
{
    char    path[PATH_MAX];
    ssize_t len = readlink(sg_note_path(note, path), text, SG_NOTE_SIZE - 1);

    text[len > 0 ? len : 0] = '\0';

    return len != -1 || errno == ENOENT || errno == ENOTDIR;
}


static bool
sg_note_add(const sg_note_t *note, const char *text)
{
    char path[PATH_MAX];

    (void) mkdir(sg_note_path(sg_note(note->root, "", ""), path),
                 SG_SPOOL_MODE);

    return symlink(text, sg_note_path(note, path)) == 0;
}


/* The lock must be held, since all who replace a note use one other name. */
static bool
sg_note_replace(const sg_note_t *note, const char *old, const char *text)
{
    char path[PATH_MAX], temp[PATH_MAX], found[SG_NOTE_SIZE];

    if (!sg_note_read(note, found)) {
        return false;
    }

    if (strcmp(found, old) != 0) {
        errno = EEXIST;
        return false;
    }

    if (*text == '\0') {
        return unlink(sg_note_path(note, path)) == 0;
    }

    (void) unlink(sg_note_path(sg_note(note->root, "", "temp"), temp));

    return symlink(text, temp) == 0
           && rename(temp, sg_note_path(note, path)) == 0;
}


bool
sg_note_change(const sg_note_t *note, const char *old, const char *text)
{
    int  lock, err;
    bool changed;
    char path[PATH_MAX];

    if (*old == '\0') {
        return sg_note_add(note, text);
    }

    lock = open(sg_note_path(sg_note(note->root, "", "lock"), path),
                O_RDWR | O_CREAT | O_CLOEXEC, SG_SPOOL_FILE_MODE);
    if (lock == -1) {
        return false;
    }

    changed = flock(lock, LOCK_EX) == 0 && sg_note_replace(note, old, text);

    err = errno;
    (void) close(lock);
    errno = err;

    return changed;
}


/* If another writer comes between, this one counts as the earlier of the two. */
bool
sg_note_set(const sg_note_t *note, const char *text)
{
    char old[SG_NOTE_SIZE];

    if (!sg_note_read(note, old)) {
        return false;
    }

    return strcmp(old, text) == 0
           || ((sg_note_change(note, old, text) || errno == EEXIST)
               && sg_notes_sync(note->root));
}


bool
sg_notes_sync(const char *root)
{
    char path[PATH_MAX];

    return sg_sync_directory(sg_note_path(sg_note(root, "", ""), path));
}
