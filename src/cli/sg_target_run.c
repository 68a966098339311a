#include "cli/sg_target_run.h"

#include "cli/sg_remote_run.h"
#include "core/inspect/sg_target_rules.h"


sg_exit_e
sg_run_target(const sg_subcommand_t *sub, json_t *options)
{
    sg_host_t   name;
    const char *cause;

    /* The gate would do the same, but nginx resolves "/.." in a path first. */

    cause = sg_target_name(sg_cstr(sg_option(options, "domain")), &name);
    if (cause) {
        return sg_fail(SG_EXIT_USAGE, "domain: %s", cause);
    }

    (void) json_object_set_new(options, "domain", json_string(name.text));

    if (json_object_get(options, "allow")) {
        if (json_object_get(options, "deny")) {
            return sg_fail(SG_EXIT_USAGE, "give --allow or --deny, not both");
        }

        (void) json_object_del(options, "allow");
        (void) json_object_set_new(options, "deny", json_false());
    }

    return sg_run_call(sub, options);
}
