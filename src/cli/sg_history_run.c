#include "cli/sg_history_run.h"

#include "cli/sg_print.h"
#include "cli/sg_remote_run.h"
#include "client/sg_client.h"

#include <stdio.h>
#include <string.h>


typedef struct {
    const char      *list; /* the field of a page that has the items */
    bool             json;
    size_t           printed;
    sg_table_print_t table;
} sg_rows_t;


static sg_exit_e
sg_rows_print(void *data, json_t *page)
{
    size_t     i;
    sg_rows_t *rows = data;
    json_t    *item, *items = json_object_get(page, rows->list);

    if (!json_is_array(items)) {
        return sg_fail(SG_EXIT_FAILED, "the gate gave no \"%s\"", rows->list);
    }

    if (!rows->json && json_array_size(items)) {
        sg_print_rows(&rows->table, items);
    }

    for (i = 0; rows->json && i < json_array_size(items); i++) {
        item = json_array_get(items, i);

        (void) printf(rows->printed++ ? ",\n  " : "{\"%s\": [\n  ", rows->list);
        sg_print_json_as(item, 0);
    }

    return ferror(stdout)
               ? sg_fail(SG_EXIT_FAILED, "the list cannot be written")
               : SG_EXIT_OK;
}


static sg_exit_e
sg_rows_list(const sg_subcommand_t *sub, sg_client_t *client, const char *path,
             bool json)
{
    sg_rows_t rows = { sub->list, json, .table.columns = sub->columns };
    sg_exit_e code = sg_client_pages(client, path, sg_rows_print, &rows);

    if (code == SG_EXIT_OK && json) {
        (void) printf(rows.printed ? "\n]}\n" : "{\"%s\": []}\n", sub->list);

    } else if (code == SG_EXIT_OK) {
        sg_print_rows(&rows.table, NULL);
    }

    return code;
}


static sg_exit_e
sg_rows_path(const sg_subcommand_t *sub, json_t *options, sg_buffer_t *path)
{
    static const char *const names[] = { "from", "to",      "by",    "key",
                                         "job",  "outcome", "domain" };

    char      start[SG_PATH_SIZE];
    size_t    i;
    sg_exit_e code = sg_client_path(start, sub->path, options);

    if (code != SG_EXIT_OK) {
        return code;
    }

    sg_buffer_put(path, start);

    for (i = 0; i < sg_countof(names); i++) {
        sg_client_parameter(path, names[i], sg_option(options, names[i]));
    }

    /* Without a limit, the gate sends all of a CSV in one answer. */

    if (json_object_get(options, "csv")) {
        sg_client_parameter(path, "format", "csv");

    } else {
        sg_client_parameter(path, "limit", "1000");
    }

    return sg_client_short_path_end(path);
}


sg_exit_e
sg_run_rows(const sg_subcommand_t *sub, json_t *options)
{
    sg_client_t client;
    sg_buffer_t path = { 0 };
    sg_exit_e   code = sg_client_open(&client, options, true);

    if (code == SG_EXIT_OK) {
        code = sg_rows_path(sub, options, &path);
    }

    if (code == SG_EXIT_OK && json_object_get(options, "csv")) {
        sg_client_set_timeout(&client, 0);
        code = sg_client_download(&client, (const char *) path.data, stdout);

    } else if (code == SG_EXIT_OK) {
        code = sg_rows_list(sub, &client, (const char *) path.data,
                            json_object_get(options, "json"));
    }

    sg_client_close(&client);
    sg_buffer_free(&path);

    return code;
}


sg_exit_e
sg_run_usage(const sg_subcommand_t *sub, json_t *options)
{
    char            columns[128];
    bool            csv = json_object_get(options, "csv");
    const char     *by = sg_option(options, "by");
    sg_subcommand_t history = { .path = "history",
                                .list = "rows",
                                .columns = columns };

    if (sg_option(options, "workspace")) {
        if (!csv && !by && !sg_option(options, "from")
            && !sg_option(options, "to")) {
            return sg_run_call(sub, options);
        }

        history.path = "history?workspace={workspace}";
    }

    if (csv && json_object_get(options, "json")) {
        return sg_fail(SG_EXIT_USAGE, "give either --csv or --json");
    }

    /* The gate refuses any "by" that is not a column. */

    (void) snprintf(columns, sizeof(columns),
                    "workspace day %.16s%srequests credits bytes metadata",
                    by ? by : "", by ? " " : "");

    return sg_run_rows(&history, options);
}
