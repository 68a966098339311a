#include "client/sg_settings.h"

#include <stdio.h>
#include <stdlib.h>

#include "os/sg_file.h"


const char *
sg_setting(json_t *options, const char *name, const char *variable)
{
    const char *value = name ? sg_option(options, name) : NULL;

    value = value ? value : getenv(variable);

    return value && *value ? value : NULL;
}


bool
sg_setting_secret(json_t *options, const sg_secret_source_t *source,
                  char **secret, sg_error_t *error)
{
    char        content[SG_SECRET_SIZE];
    sg_str_t    line;
    sg_error_t  cause;
    const char *text = sg_setting(options, NULL, source->variable);
    const char *file = sg_setting(options, source->file_option,
                                  source->file_variable);

    *secret = NULL;

    if (file && !sg_file_secret(file, source->name, content, &cause)) {
        (void) snprintf(error->text, sizeof(error->text), "%.300s: %.200s",
                        file, cause.text);
        return false;
    }

    if (file == NULL && text == NULL) {
        return true;
    }

    line = sg_str_trim(sg_cstr(file ? content : text));

    if (sg_str_has(line, '\n') || sg_str_has(line, '\r')) {
        (void) snprintf(error->text, sizeof(error->text),
                        "the %s has more than one line", source->name);
        return false;
    }

    *secret = strndup((const char *) line.data, line.len);

    if (*secret == NULL) {
        (void) snprintf(error->text, sizeof(error->text), "out of memory");
        return false;
    }

    return true;
}
