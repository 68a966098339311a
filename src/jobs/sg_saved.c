#include "jobs/sg_saved.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "core/accounts/sg_accounts.h"
#include "jobs/sg_checkpoint.h"
#include "jobs/sg_notes.h"
#include "jobs/sg_task.h"


#define SG_CANCELLED_PREFIX "cancelled."

/* Those of one batch beyond this are not read. */
#define SG_MAX_SAVED_DELIVERIES 10000

/* An upload may take so many ms, and has no checkpoint until it has ended. */
#define SG_MIN_ORPHAN_AGE 3600000

/* What the names in a batch's directory say. */
typedef struct {
    int64_t changed;   /* the directory's time, in ms */
    int64_t highest;   /* number of a checkpoint or a results file */
    int64_t cancelled; /* the latest run that was, or -1 */
    bool    has_inputs;
    json_t *deliveries; /* their ids */
} sg_listing_t;


bool
sg_saved_cancel(json_t *batch)
{
    int        fd;
    char       path[PATH_MAX + NAME_MAX];
    sg_spool_t spool;

    sg_spool_init(&spool, batch);
    (void) snprintf(path, sizeof(path), "%s/" SG_CANCELLED_PREFIX "%lld",
                    spool.dir, (long long) sg_task_number(batch, "spec.run"));

    fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, SG_SPOOL_FILE_MODE);

    return (fd != -1 && close(fd) == 0 && sg_spool_sync_names(&spool))
           || errno == ENOENT;
}


/* Makes the spool and Redis agree on the secret, and prefers Redis's. */
static bool
sg_saved_settle_secret(json_t *batch, json_t *deliveries, const char *secret)
{
    char       saved[SG_NOTE_SIZE];
    size_t     i;
    json_t    *delivery;
    sg_note_t *note = sg_note(sg_task_text(batch, "spec.spool"), SG_NOTE_SECRET,
                              sg_task_text(batch, "workspace"));

    if (*secret) {
        return sg_note_set(note, secret);
    }

    (void) sg_note_change(
        note, "", sg_task_text(json_array_get(deliveries, 0), "signing"));

    if (!sg_note_read(note, saved)) {
        return false;
    }

    json_array_foreach(deliveries, i, delivery)
    {
        if (*saved) {
            (void) json_object_set_new(delivery, "signing", json_string(saved));
        }
    }

    return true;
}


static bool
sg_saved_add_delivery(json_t *batch, json_t *delivery)
{
    bool       added;
    json_t    *copy = json_copy(delivery);
    sg_spool_t spool;

    sg_spool_init(&spool, batch);
    (void) json_object_del(copy, "signing");

    added = (sg_checkpoint_add_delivery(&spool, copy) || errno == EEXIST)
            && sg_note_change(sg_note(sg_task_text(batch, "spec.spool"),
                                      SG_NOTE_DELIVERY,
                                      sg_task_text(delivery, "id")),
                              "", sg_task_text(batch, "id"));
    json_decref(copy);

    return added;
}


bool
sg_saved_add_deliveries(json_t *batch, json_t *deliveries, const char *secret)
{
    size_t  i;
    json_t *delivery;

    if (json_array_size(deliveries) == 0) {
        return true;
    }

    json_array_foreach(deliveries, i, delivery)
    {
        if (!sg_saved_add_delivery(batch, delivery)) {
            return false;
        }
    }

    return sg_saved_settle_secret(batch, deliveries, secret);
}


static void
sg_listing_add(sg_listing_t *listing, const char *name)
{
    sg_str_t id = sg_cstr(name);

    listing->highest = MAX(listing->highest,
                           sg_name_number(name, SG_TASK_PREFIX));
    listing->highest = MAX(listing->highest,
                           sg_name_number(name, SG_RESULTS_PREFIX));
    listing->cancelled = MAX(listing->cancelled,
                             sg_name_number(name, SG_CANCELLED_PREFIX));

    listing->has_inputs |= strcmp(name, SG_INPUTS_NAME) == 0;

    if (sg_str_skip(&id, sg_literal(SG_DELIVERY_PREFIX))
        && sg_task_id_time(id) >= 0
        && json_array_size(listing->deliveries) < SG_MAX_SAVED_DELIVERIES)
    {
        (void) json_array_append_new(listing->deliveries,
                                     json_string((const char *) id.data));
    }
}


static bool
sg_listing_read(const sg_spool_t *spool, sg_listing_t *listing)
{
    int            err;
    DIR           *dir = opendir(spool->dir);
    struct stat    info = { 0 };
    struct dirent *entry;

    if (dir == NULL) {
        return false;
    }

    (void) fstat(dirfd(dir), &info);
    listing->changed = (int64_t) info.st_mtime * 1000;

    for (errno = 0; (entry = readdir(dir)); errno = 0) {
        sg_listing_add(listing, entry->d_name);
    }

    err = errno;
    (void) closedir(dir);
    errno = err;

    return err == 0;
}


/* A script that failed on one damaged task would restore no others either. */
static bool
sg_saved_is_sound(json_t *task, const char *id, const char *kind)
{
    const char *text;
    json_int_t  number;

    return json_unpack(task, "{ss ss ss sI sI sI s{}}", "workspace", &text,
                       "group", &text, "lane", &text, "width", &number, "keep",
                       &number, "created", &number, "spec")
               == 0
           && sg_task_is(task, "id", id) && sg_task_is(task, "kind", kind)
           && sg_str_among(sg_cstr(sg_task_text(task, "status")),
                           "new running ready failed")
           && (sg_task_get(task, "finished") == NULL
               || json_is_integer(sg_task_get(task, "finished")));
}


/* Sets *batch to NULL if there is no sound checkpoint. */
static bool
sg_saved_read_batch(const sg_spool_t *spool, const char *id, json_t **batch)
{
    json_decref(*batch);
    *batch = sg_checkpoint_read(spool);

    if (*batch == NULL) {
        return errno == ENOENT;
    }

    if (!sg_saved_is_sound(*batch, id, "batch")) {
        json_decref(*batch);
        *batch = NULL;
    }

    return true;
}


static bool
sg_saved_read_deliveries(const sg_spool_t *spool, json_t *ids,
                         const char *secret, json_t *tasks)
{
    size_t  i;
    json_t *id, *task;

    json_array_foreach(ids, i, id)
    {
        task = sg_checkpoint_read_delivery(spool, json_string_value(id));

        if (task == NULL && errno != EBADMSG && errno != ENOENT) {
            return false;
        }

        if (sg_saved_is_sound(task, json_string_value(id), "deliver")) {
            (void) json_object_update_new(
                task, json_pack("{ss*}", "signing", *secret ? secret : NULL));
            (void) json_array_append(tasks, task);
        }

        json_decref(task);
    }

    return true;
}


/* The least task from which a runner can remove the directory. */
static bool
sg_saved_add_deleted(const sg_saved_query_t *query, json_t *tasks)
{
    errno = ENOMEM;

    return json_array_append_new(
               tasks, json_pack("{ss ss sb sb s{ss}}", "id", query->id, "kind",
                                "batch", "deleted", true, "absent",
                                query->absent, "spec", "spool", query->root))
           == 0;
}


/* Adds what only the directory and the notes say to the batch's task. */
static bool
sg_saved_complete(const sg_saved_query_t *query, const sg_listing_t *listing,
                  json_t *batch, const char *secret)
{
    int     failed;
    int64_t turn = MAX(listing->highest, sg_task_number(batch, "turn")) + 1;

    failed = json_object_set_new(sg_task_get(batch, "spec"), "spool",
                                 json_string(query->root));
    failed |= json_object_update_new(
        batch, json_pack("{sI sb ss*}", "turn", (json_int_t) turn, "absent",
                         query->absent, "signing", *secret ? secret : NULL));

    if (sg_task_get(batch, "finished")) {
        return !failed;
    }

    if (listing->cancelled >= sg_task_number(batch, "spec.run")) {
        failed |= json_object_set_new(batch, "cancelled", json_true());
    }

    /* If no input is left, the next runner ends it without the file. */

    if (!listing->has_inputs
        && sg_task_number(batch, "state.done")
               < sg_task_number(batch, "spec.inputs"))
    {
        failed |= json_object_update_new(
            batch, json_pack("{sb ss sI}", "broken", true, "status", "failed",
                             "finished", (json_int_t) listing->changed));
    }

    return !failed;
}


static bool
sg_saved_judge(const sg_saved_query_t *query, const sg_spool_t *spool,
               const sg_listing_t *listing, json_t *batch, json_t *tasks)
{
    char        text[SG_NOTE_SIZE];
    const char *root = query->root;
    const char *workspace = sg_task_text(batch, "workspace");
    const char *receipt = sg_task_text(batch, "receipt");

    if (!sg_id_valid(sg_cstr(workspace))) {
        return sg_saved_add_deleted(query, tasks);
    }

    if (!sg_note_read(sg_note(root, SG_NOTE_DELETED, workspace), text)) {
        return false;
    }

    if (sg_task_number(batch, "created") <= strtoll(text, NULL, 10)) {
        return sg_saved_add_deleted(query, tasks);
    }

    /* Its trigger has yet to take the receipt, or has lost it to another. */

    if (*receipt && sg_task_number(batch, "turn") == 0) {
        if (!sg_note_read(sg_note(root, SG_NOTE_RECEIPT, receipt), text)) {
            return false;
        }

        if (strncmp(text, query->id, SG_TASK_ID_SIZE - 1) != 0) {
            return true;
        }
    }

    return sg_note_read(sg_note(root, SG_NOTE_SECRET, workspace), text)
           && sg_saved_complete(query, listing, batch, text)
           && json_array_append(tasks, batch) == 0
           && sg_saved_read_deliveries(spool, listing->deliveries, text, tasks);
}


/*
 * The names are read after the checkpoint, so that they are at least as new.
 * If the inputs are gone by then, the batch may have ended meanwhile, which its
 * runner would have put in the checkpoint first.
 */
static bool
sg_saved_examine(const sg_saved_query_t *query, sg_listing_t *listing,
                 json_t **batch, json_t *tasks)
{
    char       removed[SG_NOTE_SIZE];
    int64_t    age;
    sg_spool_t spool;

    sg_spool_locate(&spool, query->root, query->id);

    if (!sg_note_read(sg_note(query->root, SG_NOTE_REMOVED, query->id),
                      removed)) {
        return false;
    }

    if (*removed) {
        return (query->absent && access(spool.dir, F_OK) == -1)
               || sg_saved_add_deleted(query, tasks);
    }

    if (!sg_saved_read_batch(&spool, query->id, batch)
        || !sg_listing_read(&spool, listing))
    {
        return errno == ENOENT || errno == ENOTDIR;
    }

    if (*batch && !listing->has_inputs && !sg_task_get(*batch, "finished")
        && !sg_saved_read_batch(&spool, query->id, batch))
    {
        return false;
    }

    if (*batch) {
        return sg_saved_judge(query, &spool, listing, *batch, tasks);
    }

    age = (int64_t) time(NULL) * 1000 - listing->changed;

    return !query->absent || age < MAX(query->retention, SG_MIN_ORPHAN_AGE)
           || sg_saved_add_deleted(query, tasks);
}


bool
sg_saved_read(const sg_saved_query_t *query, json_t *tasks)
{
    bool         read;
    json_t      *batch = NULL;
    sg_listing_t listing = { .cancelled = -1, .deliveries = json_array() };

    errno = ENOMEM;
    read = listing.deliveries
           && sg_saved_examine(query, &listing, &batch, tasks);

    json_decref(listing.deliveries);
    json_decref(batch);

    return read;
}
