#include "cli/sg_history_import.h"

#include "core/accounts/sg_history_piece.h"


/* A call takes no further item once its JSON would be larger than this. */
#define SG_CALL_SIZE 32768


typedef sg_exit_e (*sg_element_pt)(sg_history_import_t *import,
                                   json_t              *element);


static sg_exit_e
sg_history_import_mistake(sg_history_import_t *import)
{
    return sg_fail(SG_EXIT_USAGE, "%s", import->error.text);
}


static sg_exit_e
sg_history_import_each(sg_history_import_t *import, sg_element_pt each)
{
    json_t   *element;
    sg_exit_e code = SG_EXIT_OK;

    import->reader.error = &import->error;
    import->client->subject = import->workspace;

    while (code == SG_EXIT_OK) {
        if (!sg_history_file_next(&import->file, &element, &import->reader)) {
            return sg_history_import_mistake(import);
        }

        if (element == NULL) {
            break;
        }

        code = each(import, element);
        json_decref(element);
    }

    return code;
}


static sg_exit_e
sg_history_import_call(sg_history_import_t *import, json_t *element,
                       json_t *body)
{
    char      path[SG_PATH_SIZE];
    sg_exit_e code;

    code = sg_client_path(path, "workspaces/{workspace}/history/pieces",
                          element);

    if (code != SG_EXIT_OK) {
        return code;
    }

    (void) snprintf(import->workspace, sizeof(import->workspace), "%s",
                    sg_option(element, "workspace"));

    return sg_client_call(import->client, "POST", path, body, NULL);
}


/* Makes sure that the workspace will exist, and has no sums to lose. */
static sg_exit_e
sg_history_import_check_workspace(sg_history_import_t *import, json_t *element)
{
    char        path[SG_PATH_SIZE];
    json_t     *now = NULL;
    sg_exit_e   code;
    const char *id = sg_option(element, "workspace");
    json_t     *own = json_object_get(import->file.root, "workspaces");

    import->workspaces++;
    (void) snprintf(import->workspace, sizeof(import->workspace), "%s", id);

    if (json_object_get(own, id)) {
        return SG_EXIT_OK;
    }

    if (json_object_get(import->present, id) == NULL) {
        (void) sg_reader_fail(&import->reader, "workspace",
                              "there is no workspace \"%s\"", id);
        return sg_history_import_mistake(import);
    }

    if (import->overwrite) {
        return SG_EXIT_OK;
    }

    (void) snprintf(path, sizeof(path),
                    "workspaces/%s/history?from=1970-01-01&limit=1", id);

    /* A gate that keeps no history answers 409, and has none to lose. */

    import->client->quiet = true;
    code = sg_client_call(import->client, "GET", path, NULL, &now);
    import->client->quiet = false;

    if (code == SG_EXIT_CONFLICT) {
        code = SG_EXIT_OK;

    } else if (code != SG_EXIT_OK) {
        (void) sg_client_complain(import->client, code);

    } else if (json_array_size(json_object_get(now, "rows"))) {
        code = sg_fail(
            SG_EXIT_CONFLICT,
            "%s has a history; --overwrite replaces the days that the file has",
            id);
    }

    json_decref(now);

    return code;
}


static sg_exit_e
sg_history_import_check_element(sg_history_import_t *import, json_t *element)
{
    size_t       mark;
    sg_reader_t *reader = &import->reader;
    json_t      *piece = json_object_get(element, "piece");
    sg_str_t     id = sg_json_text(json_object_get(element, "workspace"));

    if (!sg_reader_object(reader, element, "workspace piece")
        || (!sg_id_valid(id)
            && !sg_reader_fail(reader, "workspace", "an id is " SG_ID_RULE)))
    {
        return sg_history_import_mistake(import);
    }

    mark = sg_reader_enter(reader, "piece");

    if (!sg_history_piece_check(reader, piece)) {
        return sg_history_import_mistake(import);
    }

    sg_reader_leave(reader, mark);
    import->kept |= sg_history_piece_needs_history(piece);

    if (sg_str_eq(id, sg_cstr(import->workspace))) {
        return SG_EXIT_OK;
    }

    return sg_history_import_check_workspace(import, element);
}


sg_exit_e
sg_history_import_check(sg_history_import_t *import)
{
    sg_exit_e code = sg_history_import_each(import,
                                            sg_history_import_check_element);

    /* The gate says what to configure, if it keeps no history. */

    if (code == SG_EXIT_OK && import->kept) {
        import->client->subject = "history";
        code = sg_client_call(import->client, "GET", "history?limit=1", NULL,
                              NULL);
    }

    return code;
}


/* Sends a piece in as many calls as its size needs. */
static sg_exit_e
sg_history_import_element(sg_history_import_t *import, json_t *element)
{
    char      part[16];
    size_t    i, len, size = 0, count = 0;
    json_t   *items, *item, *body = json_object();
    sg_str_t  name, parts = sg_literal(SG_HISTORY_PARTS);
    sg_exit_e code = SG_EXIT_OK;

    while (parts.len) {
        name = sg_str_cut(&parts, ' ');
        *sg_put((uint8_t *) part, name) = '\0';
        items = json_object_get(json_object_get(element, "piece"), part);

        for (i = 0; code == SG_EXIT_OK && i < json_array_size(items); i++) {
            item = json_array_get(items, i);
            len = json_dumpb(item, NULL, 0, JSON_ENCODE_ANY);

            if (count == SG_HISTORY_PIECE_ITEMS
                || (count && size + len > SG_CALL_SIZE)) {
                code = sg_history_import_call(import, element, body);
                (void) json_object_clear(body);
                size = count = 0;
            }

            (void) json_object_update_missing_new(body,
                                                  json_pack("{s[]}", part));

            if (json_array_append(json_object_get(body, part), item) != 0) {
                code = sg_fail(SG_EXIT_FAILED, "out of memory");
            }

            size += len;
            count++;
        }
    }

    if (code == SG_EXIT_OK && count) {
        code = sg_history_import_call(import, element, body);
    }

    json_decref(body);

    return code;
}


sg_exit_e
sg_history_import_all(sg_history_import_t *import)
{
    return sg_history_import_each(import, sg_history_import_element);
}
