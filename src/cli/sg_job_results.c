#include "cli/sg_job_results.h"

#include <errno.h>
#include <poll.h>
#include <sys/stat.h>

#include "cli/sg_progress_bar.h"
#include "client/sg_client_retry.h"
#include "jobs/sg_snapshot.h"
#include "jobs/sg_task.h"


#define SG_POLL_INTERVAL 500 /* ms */
#define SG_POLL_TIMEOUT  30000

#define sg_job_id(options) sg_task_text(options, "snapshot")

/* Whether a failure is of a kind that passes by itself. */
#define sg_job_may_repeat(code)                                                \
    ((code) == SG_EXIT_CONFLICT || (code) == SG_EXIT_UNAVAILABLE)


/*
 * Returns --format, or else the extension of --output if that is a format, or
 * else "json".
 */
static const char *
sg_job_format(json_t *options)
{
    const char *format = sg_option(options, "format");
    const char *dot = strrchr(sg_task_text(options, "output"), '.');

    if (format) {
        return format;
    }

    if (dot && sg_str_among(sg_cstr(dot + 1), SG_FORMATS)) {
        return dot + 1;
    }

    return "json";
}


sg_exit_e
sg_job_open_output(json_t *options, FILE **out)
{
    const char *file = sg_option(options, "output");

    if (!sg_str_among(sg_cstr(sg_job_format(options)), SG_FORMATS)) {
        return sg_fail(SG_EXIT_USAGE, "--format is one of " SG_FORMATS);
    }

    *out = file ? fopen(file, "ae") : stdout;

    if (*out == NULL) {
        return sg_fail(SG_EXIT_USAGE, "%s: %s", file, strerror(errno));
    }

    return SG_EXIT_OK;
}


/* Polls until the job has ended.  The caller must release *progress. */
static sg_exit_e
sg_job_wait(sg_client_t *client, const char *path, bool *reached,
            json_t **progress)
{
    sg_exit_e         code;
    sg_client_retry_t retry = { 0 };
    sg_progress_bar_t bar = { 0 };

    sg_client_set_timeout(client, SG_POLL_TIMEOUT);

    for (;;) {
        json_decref(*progress);
        code = sg_client_call(client, "GET", path, NULL, progress);
        *reached |= code != SG_EXIT_UNAVAILABLE;

        if (code != SG_EXIT_OK) {
            sg_progress_bar_end(&bar);

            if (*reached && sg_job_may_repeat(code)
                && sg_client_retry_wait(&retry, client)) {
                continue;
            }

            break;
        }

        retry = (sg_client_retry_t){ 0 };
        sg_progress_bar_draw(&bar, *progress);

        if (!sg_task_is(*progress, "status", "running")) {
            break;
        }

        (void) poll(NULL, 0, SG_POLL_INTERVAL);
    }

    sg_progress_bar_end(&bar);
    sg_client_set_timeout(client, 0);

    return code;
}


/*
 * A download that breaks off begins anew only in a file of --output, since what
 * has gone into a pipe cannot be taken back.
 */
static sg_exit_e
sg_job_download(sg_client_t *client, json_t *options, FILE *out)
{
    char              path[SG_PATH_SIZE];
    sg_exit_e         code;
    sg_client_retry_t retry = { 0 };
    struct stat       info;
    bool              is_file = out != stdout && fstat(fileno(out), &info) == 0
                   && S_ISREG(info.st_mode);

    code = sg_client_path(
        path, "snapshot/{snapshot}?include_errors=true&format=", options);
    if (code != SG_EXIT_OK) {
        return code;
    }

    (void) snprintf(path + strlen(path), sizeof(path) - strlen(path), "%s",
                    sg_job_format(options));

    do {
        code = sg_client_download(client, path, out);
    } while (sg_job_may_repeat(code) && (is_file || !client->last.written)
             && sg_client_retry_wait(&retry, client));

    return code;
}


/* Says what is left to do, and gives the exit code of a job that has ended. */
static sg_exit_e
sg_job_conclude(json_t *options, json_t *progress)
{
    long long errors = sg_task_number(progress, "errors");
    long long left = sg_task_number(progress, "inputs")
                     - sg_task_number(progress, "done");

    if (sg_task_is(progress, "status", "ready")) {
        if (errors) {
            sg_say(
                "to try the %lld that failed again: scrapegate job retry %s --wait",
                errors, sg_job_id(options));
        }

        return SG_EXIT_OK;
    }

    sg_say("the job stopped early: %s",
           sg_task_text(progress, "stopped.message"));

    if (left > 0) {
        sg_say("to go on with the other %lld: scrapegate job resume %s --wait",
               left, sg_job_id(options));
    }

    return SG_EXIT_FAILED;
}


sg_exit_e
sg_job_collect(sg_client_t *client, json_t *options, bool reached, FILE *out)
{
    char      path[SG_PATH_SIZE];
    json_t   *progress = NULL;
    sg_exit_e code = sg_client_path(path, "progress/{snapshot}", options);

    if (code != SG_EXIT_OK) {
        return code;
    }

    client->quiet = true;
    code = sg_job_wait(client, path, &reached, &progress);

    if (code == SG_EXIT_OK) {
        code = sg_job_download(client, options, out);
    }

    client->quiet = false;

    if (code == SG_EXIT_OK) {
        code = sg_job_conclude(options, progress);

    } else {
        (void) sg_client_complain(client, code);

        if (reached && sg_job_may_repeat(code)) {
            sg_say(
                "the job is not lost. To get its results: scrapegate job fetch %s",
                sg_job_id(options));
        }
    }

    json_decref(progress);

    return code;
}
