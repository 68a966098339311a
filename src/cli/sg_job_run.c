#include "cli/sg_job_run.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

#include "cli/sg_print.h"
#include "cli/sg_url_list.h"
#include "client/sg_client.h"
#include "jobs/sg_snapshot.h"
#include "jobs/sg_task.h"


#define SG_BAR            "########################################"
#define SG_POLL_INTERVAL  500 /* ms */
#define SG_RETRY_INTERVAL 5000
#define SG_MAX_RETRIES    60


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


/*
 * Opens the output, so that a bad path is found before a job is paid for.  An
 * existing file keeps its content until the results arrive.
 */
static sg_exit_e
sg_job_output(json_t *options, FILE **out)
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


/*
 * Shows the progress.  On a terminal one line is redrawn; otherwise a line is
 * printed for each tenth of the inputs.
 */
static void
sg_job_draw(json_t *progress, int *tenths)
{
    int       width = sizeof(SG_BAR) - 1, filled;
    bool      terminal = isatty(STDERR_FILENO);
    long long done = sg_task_number(progress, "done");
    long long inputs = sg_task_number(progress, "inputs");

    filled = inputs > 0 ? (int) (done * width / inputs) : 0;

    if (terminal || filled * 10 / width > *tenths) {
        (void) fprintf(
            stderr, "%s[%-*.*s] %lld of %lld, %lld failed%s",
            terminal ? "\r" : "", width, filled, SG_BAR, done, inputs,
            (long long) sg_task_number(progress, "errors"),
            terminal && sg_task_is(progress, "status", "running") ? "" : "\n");
    }

    *tenths = filled * 10 / width;
}


/*
 * Polls until the job has ended.  It retries after a 409 or 429 and, once it
 * has had one answer, also while the gate is unavailable.
 */
static sg_exit_e
sg_job_wait(sg_client_t *client, json_t *options, json_t **progress)
{
    int       tenths = -1, retries = 0;
    char      path[SG_PATH_SIZE];
    sg_exit_e code = sg_client_path(path, "progress/{snapshot}", options);

    while (code == SG_EXIT_OK) {
        json_decref(*progress);
        code = sg_client_call(client, "GET", path, NULL, progress);

        if (code == SG_EXIT_OK) {
            sg_job_draw(*progress, &tenths);
            retries = 0;

            if (!sg_task_is(*progress, "status", "running")) {
                break;
            }

        } else if ((code == SG_EXIT_CONFLICT
                    || (code == SG_EXIT_UNAVAILABLE && tenths >= 0))
                   && ++retries < SG_MAX_RETRIES)
        {
            code = SG_EXIT_OK;

        } else {
            break;
        }

        (void) poll(NULL, 0, retries ? SG_RETRY_INTERVAL : SG_POLL_INTERVAL);
    }

    return code;
}


static sg_exit_e
sg_job_collect(sg_client_t *client, json_t *options, FILE *out)
{
    char      path[SG_PATH_SIZE];
    int       retries = 0;
    json_t   *progress = NULL;
    sg_exit_e code = sg_job_wait(client, options, &progress);

    if (code == SG_EXIT_OK) {
        (void) snprintf(
            path, sizeof(path), "snapshot/%s?include_errors=true&format=%s",
            sg_task_text(options, "snapshot"), sg_job_format(options));

        while ((code = sg_client_download(client, path, out))
                   == SG_EXIT_CONFLICT
               && ++retries < SG_MAX_RETRIES)
        {
            (void) poll(NULL, 0, SG_RETRY_INTERVAL);
        }
    }

    if (code == SG_EXIT_OK && !sg_task_is(progress, "status", "ready")) {
        code = sg_fail(SG_EXIT_FAILED, "the job stopped early: %s",
                       sg_task_text(progress, "stopped.message"));
    }

    json_decref(progress);

    return code;
}


static sg_exit_e
sg_job_finish(sg_client_t *client, FILE *out, sg_exit_e code)
{
    sg_client_close(client);

    if (out && out != stdout && fclose(out) != 0 && code == SG_EXIT_OK) {
        return sg_fail(SG_EXIT_FAILED, "--output: %s", strerror(errno));
    }

    return code;
}


static sg_exit_e
sg_job_trigger(sg_client_t *client, json_t *options, json_t **answer)
{
    char      path[SG_PATH_SIZE];
    json_t   *inputs = json_array();
    sg_exit_e code;

    code = sg_client_path(path,
                          sg_option(options, "dataset")
                              ? "trigger?dataset_id={dataset}"
                              : "trigger",
                          options);

    if (code == SG_EXIT_OK) {
        code = sg_url_list_read(sg_option(options, "file"), inputs);
    }

    if (code == SG_EXIT_OK) {
        code = sg_client_call(client, "POST", path, inputs, answer);
    }

    json_decref(inputs);

    return code;
}


sg_exit_e
sg_run_job_submit(const sg_subcommand_t *sub, json_t *options)
{
    bool waits = json_object_get(options, "wait")
                 || sg_option(options, "output");
    FILE       *out = NULL;
    json_t     *answer = NULL;
    sg_client_t client;
    sg_exit_e   code = sg_client_open_jobs(&client, options);

    if (code == SG_EXIT_OK) {
        code = sg_job_output(options, &out);
    }

    if (code == SG_EXIT_OK) {
        code = sg_job_trigger(&client, options, &answer);
    }

    if (code == SG_EXIT_OK && waits) {
        (void) json_object_set(options, "snapshot",
                               json_object_get(answer, "snapshot_id"));
        (void) fprintf(stderr, "job %s\n", sg_task_text(options, "snapshot"));
        code = sg_job_collect(&client, options, out);

    } else if (code == SG_EXIT_OK && json_object_get(options, "json")) {
        sg_print_json(answer);

    } else if (code == SG_EXIT_OK) {
        (void) puts(sg_task_text(answer, "snapshot_id"));
    }

    json_decref(answer);

    return sg_job_finish(&client, out, code);
}


sg_exit_e
sg_run_job_fetch(const sg_subcommand_t *sub, json_t *options)
{
    FILE       *out = NULL;
    sg_client_t client;
    sg_exit_e   code = sg_client_open_jobs(&client, options);

    if (code == SG_EXIT_OK) {
        code = sg_job_output(options, &out);
    }

    if (code == SG_EXIT_OK) {
        code = sg_job_collect(&client, options, out);
    }

    return sg_job_finish(&client, out, code);
}


sg_exit_e
sg_run_job_call(const sg_subcommand_t *sub, json_t *options)
{
    char        path[SG_PATH_SIZE];
    json_t     *answer = NULL, *body = sub->body ? json_object() : NULL;
    sg_client_t client;
    sg_exit_e   code = sg_client_open_jobs(&client, options);

    if (code == SG_EXIT_OK) {
        code = sg_client_path(path, sub->path, options);
    }

    if (code == SG_EXIT_OK) {
        code = sg_client_call(&client, sub->method, path, body, &answer);
    }

    if (code == SG_EXIT_OK) {
        sg_print_answer(options, answer);
    }

    json_decref(answer);
    json_decref(body);

    return sg_job_finish(&client, NULL, code);
}
