#include "jobs/sg_scan.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "core/accounts/sg_accounts.h"
#include "jobs/sg_receipt.h"
#include "jobs/sg_spool.h"


/* The names that one call looks at. */
#define SG_SCAN_STEP 2048

/* When so many have been read, the lower half is dropped. */
#define SG_SCAN_ROOM ((size_t) 2 * SG_SCAN_NAMES)


static const char *
sg_scan_path(const sg_scan_t *scan, const char *name, const char *inside,
             char path[PATH_MAX])
{
    bool notes = scan->part == SG_SCAN_REMOVED || scan->part == SG_SCAN_NOTES;

    (void) snprintf(path, PATH_MAX, "%s/%s/%s%s", scan->root,
                    notes ? SG_NOTES_DIRECTORY : SG_BATCHES_DIRECTORY, name,
                    inside);

    return path;
}


static bool
sg_is_batch_id(sg_str_t id)
{
    return sg_task_id_time(id) >= 0 && id.data[0] == 's' && sg_id_valid(id);
}


static bool
sg_scan_wants(const sg_scan_t *scan, const char *text)
{
    sg_str_t name = sg_cstr(text);

    if (name.len >= SG_SCAN_NAME_SIZE || !sg_id_valid(name)
        || (*scan->last.text && strcmp(text, scan->last.text) >= 0))
    {
        return false;
    }

    switch (scan->part) {

    case SG_SCAN_REMOVED:
        return sg_str_skip(&name, sg_literal(SG_NOTE_REMOVED))
               && sg_is_batch_id(name);

    case SG_SCAN_NOTES:
        return sg_str_skip(&name, sg_literal(SG_NOTE_REMOVED))
               || sg_str_skip(&name, sg_literal(SG_NOTE_RECEIPT))
               || sg_str_skip(&name, sg_literal(SG_NOTE_DELIVERY));

    default:
        return sg_is_batch_id(name);
    }
}


static int
sg_scan_falling(const void *a, const void *b)
{
    return strcmp(b, a);
}


static void
sg_scan_keep_highest(sg_scan_t *scan)
{
    qsort(scan->names, scan->count, sizeof(sg_scan_name_t), sg_scan_falling);

    scan->listed_all &= scan->count <= SG_SCAN_NAMES;
    scan->count = MIN(scan->count, SG_SCAN_NAMES);
}


/* Reads the highest names below the position. */
static bool
sg_scan_list(sg_scan_t *scan)
{
    int            err;
    DIR           *dir;
    char           path[PATH_MAX];
    struct dirent *entry;

    if (scan->names == NULL) {
        scan->names = malloc(SG_SCAN_ROOM * sizeof(sg_scan_name_t));
    }

    scan->count = scan->next = 0;
    scan->listed_all = true;

    dir = scan->names ? opendir(sg_scan_path(scan, "", "", path)) : NULL;
    if (dir == NULL) {
        return errno == ENOENT;
    }

    for (errno = 0; (entry = readdir(dir)); errno = 0) {
        if (sg_scan_wants(scan, entry->d_name)) {
            memcpy(scan->names[scan->count++].text, entry->d_name,
                   strlen(entry->d_name) + 1);
        }

        if (scan->count == SG_SCAN_ROOM) {
            sg_scan_keep_highest(scan);
        }
    }

    err = errno;
    (void) closedir(dir);
    sg_scan_keep_highest(scan);
    errno = err;

    return err == 0;
}


/* The text of each such note begins with the id of its batch. */
static void
sg_scan_prune(const sg_scan_t *scan, const char *name)
{
    char        text[SG_NOTE_SIZE], id[SG_TASK_ID_SIZE], path[PATH_MAX];
    sg_spool_t  spool;
    struct stat info;

    if (lstat(sg_scan_path(scan, name, "", path), &info) == -1
        || info.st_mtime + SG_RECEIPT_SECONDS >= time(NULL)
        || !sg_note_read(sg_note(scan->root, "", name), text) || *text == '\0')
    {
        return;
    }

    (void) snprintf(id, sizeof(id), "%.*s", SG_TASK_ID_SIZE - 1, text);
    sg_spool_locate(&spool, scan->root, id);

    if (access(spool.dir, F_OK) == -1 && errno == ENOENT) {
        (void) sg_note_change(sg_note(scan->root, "", name), text, "");
    }
}


/* What cannot be looked at counts as changed, so that reading it tells why. */
static bool
sg_scan_selects(const sg_scan_t *scan, const char *name)
{
    char        path[PATH_MAX];
    bool        has_inputs;
    struct stat info;

    if (scan->since && lstat(sg_scan_path(scan, name, "", path), &info) == 0
        && info.st_mtime < scan->since)
    {
        return false;
    }

    if (scan->part == SG_SCAN_REMOVED) {
        return true;
    }

    has_inputs = access(sg_scan_path(scan, name, "/" SG_INPUTS_NAME, path),
                        F_OK)
                 == 0;

    return has_inputs == (scan->part == SG_SCAN_UNFINISHED);
}


int
sg_scan_next(sg_scan_t *scan, json_t *ids, size_t max)
{
    size_t      i;
    const char *id, *name = scan->last.text;

    if (scan->part == SG_SCAN_NOTES && scan->since) {
        return 0;
    }

    if (scan->next == scan->count && !scan->listed_all && !sg_scan_list(scan)) {
        return -1;
    }

    for (i = 0; i < SG_SCAN_STEP && scan->next < scan->count
                && json_array_size(ids) < max;
         i++)
    {
        scan->last = scan->names[scan->next++];

        if (scan->part == SG_SCAN_NOTES) {
            sg_scan_prune(scan, name);

        } else if (sg_scan_selects(scan, name)) {
            id = name + strlen(name) - (SG_TASK_ID_SIZE - 1);

            if (json_array_append_new(ids, json_string(id)) != 0) {
                errno = ENOMEM;
                return -1;
            }
        }
    }

    return scan->next < scan->count || !scan->listed_all;
}


void
sg_scan_reset(sg_scan_t *scan)
{
    free(scan->names);

    *scan = (sg_scan_t){ .root = scan->root,
                         .since = scan->since,
                         .part = scan->part };
}
