/*
 * Finds the subcommand and runs it, or shows its help.
 */

#include "cli/sg_options.h"
#include "core/base/sg_version.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>


static const char sg_admin_help[] =
    "  --admin URL           the admin API; or SCRAPEGATE_ADMIN\n"
    "  --token-file FILE     or SCRAPEGATE_TOKEN_FILE, or SCRAPEGATE_TOKEN\n";

static const char sg_common_help[] =
    "  --ca FILE             authorities for https; or SCRAPEGATE_CA\n"
    "  --json                print JSON, for scripts\n";


/*
 * Prints the subcommand's name and arguments, and returns how many characters
 * that took.
 */
static int
sg_synopsis(FILE *out, const sg_subcommand_t *sub)
{
    int         len = fprintf(out, *sub->arguments ? "%s " : "%s", sub->name);
    const char *p;

    for (p = sub->arguments; *p; p++) {
        len += strchr("#~", *p) == NULL && fputc(toupper(*p), out) != EOF;
    }

    return len;
}


static sg_exit_e
sg_usage(FILE *out)
{
    const sg_subcommand_t *sub;

    (void) fputs("usage: scrapegate COMMAND [ARGUMENT...] [OPTION...]\n"
                 "       scrapegate --version\n\n",
                 out);

    for (sub = sg_subcommands; sub->name; sub++) {
        (void) fputs("  ", out);
        (void) fprintf(out, "%*s%s\n", 32 - sg_synopsis(out, sub), "",
                       sub->summary);
    }

    (void) fprintf(
        out,
        "\n%s%s\n"
        "example:\n"
        "  export SCRAPEGATE_ADMIN=http://127.0.0.1:8080/scrapegate/admin\n"
        "  export SCRAPEGATE_TOKEN_FILE=/etc/nginx/admin.token\n"
        "  scrapegate workspace create acme --plan starter\n"
        "  scrapegate key new acme\n\n"
        "\"scrapegate COMMAND --help\" describes one. Exit codes: 0 done, 1 failed,\n"
        "2 bad input, 3 not found, 4 in conflict, 5 token refused, 6 unavailable.\n",
        sg_admin_help, sg_common_help);

    return out == stdout ? SG_EXIT_OK : SG_EXIT_USAGE;
}


static sg_exit_e
sg_help(const sg_subcommand_t *sub)
{
    (void) fputs("usage: scrapegate ", stdout);
    (void) sg_synopsis(stdout, sub);
    (void) printf(
        " [OPTION...]\n\n%c%s.\n%s\n%s%s\nexample:\n  scrapegate %s %s\n",
        toupper(*sub->summary), sub->summary + 1, sub->help ? sub->help : "",
        strstr(sub->options, "key-file") ? "" : sg_admin_help, sg_common_help,
        sub->name, sub->example);

    return SG_EXIT_OK;
}


/* Moves *argv past the subcommand's words, if it starts with them. */
static bool
sg_subcommand_matches(const sg_subcommand_t *sub, char ***argv)
{
    char   **arg = *argv;
    sg_str_t words = sg_cstr(sub->name);

    while (words.len) {
        if (*arg == NULL
            || !sg_str_eq(sg_str_cut(&words, ' '), sg_cstr(*arg++))) {
            return false;
        }
    }

    *argv = arg;

    return true;
}


static bool
sg_asks_for_help(char **argv)
{
    for (; *argv; argv++) {
        if (strcmp(*argv, "--help") == 0 || strcmp(*argv, "-h") == 0) {
            return true;
        }
    }

    return false;
}


static sg_exit_e
sg_subcommand_run(const sg_subcommand_t *sub, char **argv)
{
    json_t   *options = json_object();
    sg_exit_e code;

    code = sg_options_read(sub, argv, options);

    if (code == SG_EXIT_OK) {
        code = sub->run(sub, options);
    }

    json_decref(options);

    if (code == SG_EXIT_OK && (fflush(stdout) == EOF || ferror(stdout))) {
        return sg_fail(SG_EXIT_FAILED,
                       "it is done, but the result cannot be written: %s",
                       strerror(errno));
    }

    return code;
}


int
main(int argc, char **argv)
{
    const sg_subcommand_t *sub;

    argv += argc > 0;

    if (*argv && strcmp(*argv, "--version") == 0) {
        (void) puts("scrapegate " SG_VERSION);
        return SG_EXIT_OK;
    }

    for (sub = sg_subcommands; sub->name; sub++) {
        if (sg_subcommand_matches(sub, &argv)) {
            if (sg_asks_for_help(argv)) {
                return sg_help(sub);
            }

            return sg_subcommand_run(sub, argv);
        }
    }

    return sg_usage(sg_asks_for_help(argv) ? stdout : stderr);
}
