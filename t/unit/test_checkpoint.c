#include "unit.h"

#include <errno.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "jobs/sg_checkpoint.h"
#include "jobs/sg_task.h"


static sg_spool_t spool;


static void
make_spool(void)
{
    strcpy(spool.dir, "/tmp/scrapegate-unit.XXXXXX");
    assert_non_null(mkdtemp(spool.dir));
}


static const char *
path_of(const char *name)
{
    static char path[PATH_MAX + NAME_MAX];

    (void) snprintf(path, sizeof(path), "%s/%s", spool.dir, name);

    return path;
}


static void
put_file(const char *name, const char *text)
{
    FILE *file = fopen(path_of(name), "w");

    assert_true(file && fputs(text, file) >= 0 && fclose(file) == 0);
}


/* Returns 0 or errno. */
static int
write_done(int64_t number, int64_t done)
{
    json_t *task = json_pack("{s{sI}}", "state", "done", (json_int_t) done);
    int     err = sg_checkpoint_write(&spool, number, task) ? 0 : errno;

    json_decref(task);

    return err;
}


/* Returns "done", or minus errno. */
static int64_t
read_done(void)
{
    json_t *task = sg_checkpoint_read(&spool);
    int64_t done = task ? sg_task_number(task, "state.done") : -errno;

    json_decref(task);

    return done;
}


TEST(the_highest_readable_checkpoint_counts)
{
    make_spool();
    assert_int_equal(read_done(), -ENOENT);
    assert_int_equal(write_done(0, 10), 0);

    assert_int_equal(sg_checkpoint_reserve(&spool, 0), 1);
    put_file("task.2", "{\"version\":1,\"task\":{\"sta");
    put_file("task.3", "{\"version\":2,\"task\":{}}");
    put_file("task.04", "{\"version\":1,\"task\":{}}");
    put_file("task.5~", "{\"version\":1,\"task\":{}}");
    assert_int_equal(read_done(), 10);

    assert_int_equal(sg_checkpoint_reserve(&spool, 0), 4);
    assert_int_equal(write_done(4, 11), 0);
    assert_int_equal(read_done(), 11);
    assert_int_equal(access(path_of("task.0"), F_OK), -1);
    assert_int_equal(access(path_of("task.3"), F_OK), -1);

    assert_true(sg_spool_remove(&spool));
    assert_int_equal(read_done(), -ENOENT);
    assert_int_equal(write_done(4, 12), ENOENT);
    assert_int_equal(sg_checkpoint_reserve(&spool, 0), -1);
}


TEST(a_reserved_number_is_above_all_files)
{
    make_spool();
    assert_int_equal(sg_checkpoint_reserve(&spool, 3), 3);
    assert_int_equal(sg_checkpoint_reserve(&spool, 3), 4);
    put_file("results.9", "");
    assert_int_equal(sg_checkpoint_reserve(&spool, 3), 10);
    assert_int_equal(read_done(), -ENOENT);
    assert_true(sg_spool_remove(&spool));
}


TEST(a_failed_write_keeps_the_checkpoint_and_tells_of_a_later_writer)
{
    int           alone, overtaken;
    struct rlimit usual;

    make_spool();
    assert_int_equal(write_done(1, 10), 0);

    (void) signal(SIGXFSZ, SIG_IGN);
    assert_int_equal(getrlimit(RLIMIT_FSIZE, &usual), 0);
    (void) setrlimit(RLIMIT_FSIZE, &(struct rlimit){ 8, usual.rlim_max });

    alone = write_done(1, 11);
    (void) sg_checkpoint_reserve(&spool, 0);
    overtaken = write_done(1, 12);

    (void) setrlimit(RLIMIT_FSIZE, &usual);

    assert_int_equal(alone, EFBIG);
    assert_int_equal(overtaken, ESTALE);
    assert_int_equal(read_done(), 10);
    assert_true(sg_spool_remove(&spool));
}


/* Adds 1 to "done" in 20 attempts, and returns how many have succeeded. */
static int
count_up(void)
{
    int     i, added = 0;
    int64_t number, done;

    for (i = 0; i < 20; i++) {
        number = sg_checkpoint_reserve(&spool, 0);
        done = read_done();
        added += number > 0 && done >= 0 && write_done(number, done + 1) == 0;
    }

    return added;
}


TEST(no_write_that_succeeds_is_overlooked)
{
    int i, status, added = 0;

    make_spool();
    assert_int_equal(write_done(0, 0), 0);

    for (i = 0; i < 3; i++) {
        if (fork() == 0) {
            _exit(count_up());
        }
    }

    while (wait(&status) != -1) {
        assert_true(WIFEXITED(status));
        added += WEXITSTATUS(status);
    }

    assert_in_range(added, 1, read_done());
    assert_true(sg_spool_remove(&spool));
}
