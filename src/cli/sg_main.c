/*
 * Finds the subcommand and reads its options.
 */

#include "cli/sg_cli.h"

#include "core/sg_str.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>


static const sg_subcommand_t *const sg_subcommands[] = { &sg_key_new };


sg_exit_e
sg_fail(sg_exit_e code, const char *format, ...)
{
    va_list args;

    (void) fputs("scrapegate: ", stderr);

    va_start(args, format);
    (void) vfprintf(stderr, format, args);
    va_end(args);

    (void) fputc('\n', stderr);

    return code;
}


static sg_exit_e
sg_usage(FILE *out)
{
    size_t i;

    (void) fputs("usage: scrapegate COMMAND [OPTION...]\n\n", out);

    for (i = 0; i < sg_countof(sg_subcommands); i++) {
        (void) fprintf(out, "  %-12s %s\n", sg_subcommands[i]->name,
                       sg_subcommands[i]->summary);
    }

    (void) fputs(
        "\n\"scrapegate COMMAND --help\" describes one. The exit code is 0\n"
        "on success, 1 on failure and 2 for a mistake in the arguments.\n",
        out);

    return out == stdout ? SG_EXIT_OK : SG_EXIT_USAGE;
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


/* Takes the next option from a list of them; *mark is "!", "*" or zero. */
static sg_str_t
sg_option_next(sg_str_t *list, char *mark)
{
    sg_str_t name;

    name = sg_str_cut(list, ' ');
    *mark = '\0';

    if (strchr("!*", name.data[name.len - 1])) {
        *mark = (char) name.data[--name.len];
    }

    return name;
}


static sg_exit_e
sg_option_set(const sg_subcommand_t *sub, json_t *options, sg_str_t name,
              const char *value)
{
    char     mark = '\0';
    bool     known = false;
    json_t  *given, *text;
    sg_str_t list = sg_cstr(sub->options);

    while (list.len && !known) {
        known = sg_str_eq(sg_option_next(&list, &mark), name);
    }

    given = json_object_getn(options, (const char *) name.data, name.len);

    if (!known || value == NULL || (given && mark != '*')) {
        return sg_fail(SG_EXIT_USAGE, "--%.*s %s; see \"scrapegate %s --help\"",
                       (int) name.len, name.data,
                       !known  ? "is not an option"
                       : value ? "is given twice"
                               : "needs a value",
                       sub->name);
    }

    /* As it is: a path need not be UTF-8. */

    text = json_string_nocheck(value);

    if (given) {
        (void) json_array_append_new(given, text);

    } else {
        (void) json_object_setn_new(options, (const char *) name.data, name.len,
                                    mark == '*' ? json_pack("[o]", text)
                                                : text);
    }

    return SG_EXIT_OK;
}


static sg_exit_e
sg_options_read(const sg_subcommand_t *sub, char **argv, json_t *options)
{
    char        mark;
    sg_str_t    arg, name, list;
    const char *value;

    while (*argv) {
        arg = sg_cstr(*argv);

        if (!sg_str_skip(&arg, sg_literal("--"))) {
            return sg_fail(SG_EXIT_USAGE, "unexpected argument \"%s\"", *argv);
        }

        name = sg_str_cut(&arg, '=');
        value = strchr(*argv++, '=') ? (const char *) arg.data
                : *argv              ? *argv++
                                     : NULL;

        if (sg_option_set(sub, options, name, value) != SG_EXIT_OK) {
            return SG_EXIT_USAGE;
        }
    }

    for (list = sg_cstr(sub->options); list.len;) {
        name = sg_option_next(&list, &mark);

        if (mark == '!'
            && !json_object_getn(options, (const char *) name.data, name.len))
        {
            return sg_fail(SG_EXIT_USAGE,
                           "--%.*s is required; see \"scrapegate %s --help\"",
                           (int) name.len, name.data, sub->name);
        }
    }

    return SG_EXIT_OK;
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
    json_t   *options;
    sg_exit_e code;

    if (sg_asks_for_help(argv)) {
        (void) fputs(sub->help, stdout);
        return SG_EXIT_OK;
    }

    options = json_object();

    code = sg_options_read(sub, argv, options);
    code = code == SG_EXIT_OK ? sub->run(options) : code;

    json_decref(options);

    return code;
}


int
main(int argc, char **argv)
{
    size_t i;

    argv += argc > 0;

    for (i = 0; i < sg_countof(sg_subcommands); i++) {
        if (sg_subcommand_matches(sg_subcommands[i], &argv)) {
            return sg_subcommand_run(sg_subcommands[i], argv);
        }
    }

    return sg_usage(sg_asks_for_help(argv) ? stdout : stderr);
}
