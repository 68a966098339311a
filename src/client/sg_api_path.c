#include "client/sg_api_path.h"

#include <curl/curl.h>

#include "core/accounts/sg_accounts.h"


sg_exit_e
sg_client_path(char path[SG_PATH_SIZE], const char *pattern, json_t *values)
{
    int      len = 0;
    char    *escaped;
    sg_str_t text, name, value, rest = sg_cstr(pattern);

    while (rest.len && len < SG_PATH_SIZE) {
        text = sg_str_cut(&rest, '{');
        name = sg_str_cut(&rest, '}');
        value = sg_str_trim(sg_json_text(
            json_object_getn(values, (const char *) name.data, name.len)));

        /*
         * Ids are validated rather than just escaped: nginx decodes "%2F", so
         * an id with a slash would reach another route.
         */

        if (name.len && !sg_str_among(name, "address domain host request")
            && !sg_id_valid(value))
        {
            return sg_fail(SG_EXIT_USAGE, "%.*s: an id is " SG_ID_RULE,
                           (int) name.len, name.data);
        }

        escaped = NULL;

        if (value.len) {
            escaped = curl_easy_escape(NULL, (const char *) value.data,
                                       (int) value.len);
        }

        len += snprintf(path + len, SG_PATH_SIZE - len, "%.*s%s",
                        (int) text.len, text.data, escaped ? escaped : "");
        curl_free(escaped);
    }

    if (len >= SG_PATH_SIZE) {
        return sg_fail(SG_EXIT_USAGE, "an argument is too long");
    }

    return SG_EXIT_OK;
}


void
sg_client_parameter(sg_buffer_t *path, const char *name, const char *value)
{
    char *escaped;

    if (value == NULL) {
        return;
    }

    escaped = curl_easy_escape(NULL, value, 0);
    path->failed |= escaped == NULL;

    sg_buffer_put(path, sg_str_has(sg_view(*path), '?') ? "&" : "?");
    sg_buffer_put(path, name);
    sg_buffer_put(path, "=");
    sg_buffer_put(path, escaped ? escaped : "");

    curl_free(escaped);
}


const char *
sg_client_path_end(sg_buffer_t *path)
{
    sg_buffer_add(path, sg_str("", 1));

    return path->failed ? NULL : (const char *) path->data;
}


sg_exit_e
sg_client_short_path_end(sg_buffer_t *path)
{
    if (sg_client_path_end(path) == NULL || path->len > SG_PATH_SIZE) {
        return sg_fail(SG_EXIT_USAGE, "an option is too long");
    }

    return SG_EXIT_OK;
}
