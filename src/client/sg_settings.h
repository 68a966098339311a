/*
 * Finds a setting or a secret in the tool's options, or else in the
 * environment.  No option takes a secret itself, since other users of the
 * machine can see the command line.
 */

#ifndef SG_SETTINGS_H
#define SG_SETTINGS_H

#include "client/sg_tool.h"


/* Where a secret may come from, in the order of precedence. */
typedef struct {
    const char *name; /* in messages */
    const char *file_option;
    const char *file_variable;
    const char *variable;
} sg_secret_source_t;


/* Returns NULL if neither is given, or it is empty.  "name" may be NULL. */
const char *sg_setting(json_t *options, const char *name, const char *variable);

/*
 * Sets *secret to one line that the caller must free, or to NULL if none is
 * given.  Returns false with the reason if the one that is given is unusable.
 */
bool sg_setting_secret(json_t *options, const sg_secret_source_t *source,
                       char **secret, sg_error_t *error);

#endif
