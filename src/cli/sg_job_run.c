#include "cli/sg_job_run.h"

#include <errno.h>

#include "cli/sg_job_results.h"
#include "cli/sg_job_submit.h"
#include "cli/sg_print.h"
#include "core/accounts/sg_accounts.h"
#include "jobs/sg_task.h"


static sg_exit_e
sg_job_finish(sg_client_t *client, FILE *out, sg_exit_e code)
{
    sg_client_close(client);

    if (out && out != stdout && fclose(out) != 0 && code == SG_EXIT_OK) {
        return sg_fail(SG_EXIT_FAILED, "--output: %s", strerror(errno));
    }

    return code;
}


/* Prints the id of a job that has started, or else waits for its results. */
static sg_exit_e
sg_job_follow(sg_client_t *client, json_t *options, json_t *answer, FILE *out)
{
    const char *id = sg_task_text(answer, "snapshot_id");

    if (!sg_id_valid(sg_cstr(id))) {
        return sg_fail(SG_EXIT_FAILED, "%s gave no job's id", client->url);
    }

    if (json_object_get(options, "wait") || sg_option(options, "output")) {
        (void) json_object_set_new(options, "snapshot", json_string(id));
        (void) fprintf(stderr, "job %s\n", id);

        return sg_job_collect(client, options, true, out);
    }

    if (json_object_get(options, "json")) {
        sg_print_json(answer);

    } else {
        (void) puts(id);
    }

    return SG_EXIT_OK;
}


static sg_exit_e
sg_job_open(sg_client_t *client, json_t *options, FILE **out)
{
    sg_exit_e code = sg_client_open_jobs(client, options);

    *out = NULL;

    return code == SG_EXIT_OK ? sg_job_open_output(options, out) : code;
}


sg_exit_e
sg_run_job_start(const sg_subcommand_t *sub, json_t *options)
{
    FILE       *out;
    json_t     *answer = NULL;
    sg_client_t client;
    sg_exit_e   code = sg_job_open(&client, options, &out);

    if (code == SG_EXIT_OK && sub->path) {
        code = sg_job_start_again(&client, sub->path, options, &answer);

    } else if (code == SG_EXIT_OK) {
        code = sg_job_trigger(&client, options, &answer);
    }

    if (code == SG_EXIT_OK) {
        code = sg_job_follow(&client, options, answer, out);
    }

    json_decref(answer);

    return sg_job_finish(&client, out, code);
}


sg_exit_e
sg_run_job_fetch(const sg_subcommand_t *sub, json_t *options)
{
    FILE       *out;
    sg_client_t client;
    sg_exit_e   code = sg_job_open(&client, options, &out);

    if (code == SG_EXIT_OK) {
        code = sg_job_collect(&client, options, false, out);
    }

    return sg_job_finish(&client, out, code);
}


sg_exit_e
sg_run_job_inputs(const sg_subcommand_t *sub, json_t *options)
{
    char        path[SG_PATH_SIZE];
    FILE       *out;
    sg_client_t client;
    sg_exit_e   code = sg_job_open(&client, options, &out);

    if (code == SG_EXIT_OK) {
        code = sg_client_path(path, sub->path, options);
    }

    if (code == SG_EXIT_OK) {
        code = sg_client_download(&client, path, out);
    }

    return sg_job_finish(&client, out, code);
}


static void
sg_job_print_list(const sg_subcommand_t *sub, json_t *options, json_t *jobs)
{
    size_t  i;
    json_t *job, *reason, *answer;

    if (json_object_get(options, "json")) {
        answer = json_pack("{sO}", sub->list, jobs);
        sg_print_json(answer);
        json_decref(answer);
        return;
    }

    json_array_foreach(jobs, i, job)
    {
        reason = sg_task_get(job, "stopped.code");
        (void) json_object_set(
            job, "reason", reason ? reason : sg_task_get(job, "waiting.code"));
    }

    sg_print_table(jobs, sub->columns);
}


sg_exit_e
sg_run_job_list(const sg_subcommand_t *sub, json_t *options)
{
    json_t     *jobs = NULL;
    sg_buffer_t path = { 0 };
    sg_client_t client;
    sg_exit_e   code = sg_client_open_jobs(&client, options);

    sg_buffer_put(&path, sub->path);
    sg_client_parameter(&path, "dataset_id", sg_option(options, "dataset"));
    sg_client_parameter(&path, "status", sg_option(options, "status"));

    if (code == SG_EXIT_OK) {
        code = sg_client_short_path_end(&path);
    }

    if (code == SG_EXIT_OK) {
        code = sg_client_list(&client, (const char *) path.data, sub->list,
                              &jobs);
    }

    if (code == SG_EXIT_OK) {
        sg_job_print_list(sub, options, jobs);
    }

    json_decref(jobs);
    sg_buffer_free(&path);

    return sg_job_finish(&client, NULL, code);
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
        answer = answer ? answer : json_object();
        sg_print_answer(options, answer);
    }

    json_decref(answer);
    json_decref(body);

    return sg_job_finish(&client, NULL, code);
}
