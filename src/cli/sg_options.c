#include "cli/sg_options.h"

#include <string.h>


#define sg_given(options, name)                                                \
    json_object_getn(options, (const char *) (name).data, (name).len)


/* Takes the next name from a list of them, and its mark or else zero. */
static sg_str_t
sg_option_next(sg_str_t *list, char *mark)
{
    sg_str_t name;

    name = sg_str_cut(list, ' ');
    *mark = '\0';

    if (strchr("!*#~?]", name.data[name.len - 1])) {
        *mark = (char) name.data[--name.len];
        (void) sg_str_skip(&name, sg_literal("["));
    }

    return name;
}


static bool
sg_option_find(const sg_subcommand_t *sub, sg_str_t name, char *mark)
{
    size_t      i;
    sg_str_t    list;
    const char *lists[] = { sub->arguments, sub->options, SG_COMMON_OPTIONS };

    for (i = 0; i < sg_countof(lists); i++) {
        for (list = sg_cstr(lists[i]); list.len;) {
            if (sg_str_eq(sg_option_next(&list, mark), name)) {
                return true;
            }
        }
    }

    return false;
}


static sg_exit_e
sg_option_fail(const sg_subcommand_t *sub, sg_str_t name, const char *cause)
{
    return sg_fail(SG_EXIT_USAGE, "--%.*s %s; see \"scrapegate %s --help\"",
                   (int) name.len, name.data, cause, sub->name);
}


static sg_exit_e
sg_option_set(const sg_subcommand_t *sub, json_t *options, sg_str_t name,
              char mark, const char *text)
{
    json_t  *value, *given = sg_given(options, name);
    uint64_t number;
    sg_str_t digits = sg_str_trim(sg_cstr(text ? text : ""));
    bool     is_number = mark == '#' || mark == '~';
    bool     negative = mark == '~' && sg_str_skip(&digits, sg_literal("-"));

    if (given && mark != '*') {
        return sg_option_fail(sub, name, "is given twice");
    }

    if ((text == NULL) != (mark == '?')) {
        return sg_option_fail(sub, name,
                              text ? "takes no value" : "needs a value");
    }

    if (is_number
        && (!sg_str_take_number(&digits, INT64_MAX, &number) || digits.len))
    {
        return sg_option_fail(sub, name,
                              "must be a whole number, in digits alone");
    }

    if (is_number) {
        value = json_integer(negative ? -(json_int_t) number
                                      : (json_int_t) number);

    } else if (text) {
        /* The text is not checked for UTF-8, since a path need not be in it. */
        value = json_string_nocheck(text);

    } else {
        value = json_true();
    }

    if (given) {
        (void) json_array_append_new(given, value);

    } else {
        (void) json_object_setn_new(options, (const char *) name.data, name.len,
                                    mark == '*' ? json_pack("[o]", value)
                                                : value);
    }

    return SG_EXIT_OK;
}


/*
 * Returns the first of the names that is required and not given, or else an
 * empty name.  With "all" set, every name is required.
 */
static sg_str_t
sg_option_missing(const char *names, bool all, json_t *options, char *mark)
{
    sg_str_t name, list = sg_cstr(names);

    while (list.len) {
        name = sg_option_next(&list, mark);

        if ((all || *mark == '!') && sg_given(options, name) == NULL) {
            return name;
        }
    }

    return list;
}


/* Moves *argv past one argument, or one option with its value. */
static sg_exit_e
sg_option_read(const sg_subcommand_t *sub, char ***argv, json_t *options)
{
    char        mark;
    const char *word = *(*argv)++, *value = NULL;
    sg_str_t    name, rest = sg_cstr(word);

    if (!sg_str_skip(&rest, sg_literal("--"))) {
        name = sg_option_missing(sub->arguments, true, options, &mark);

        if (name.len == 0) {
            return sg_fail(SG_EXIT_USAGE,
                           "unexpected argument; see \"scrapegate %s --help\"",
                           sub->name);
        }

        return sg_option_set(sub, options, name, mark, word);
    }

    name = sg_str_cut(&rest, '=');

    if (!sg_option_find(sub, name, &mark)) {
        return sg_option_fail(sub, name, "is not an option");
    }

    if (strchr(word, '=')) {
        value = (const char *) rest.data;

    } else if (mark != '?' && **argv) {
        value = *(*argv)++;
    }

    return sg_option_set(sub, options, name, mark, value);
}


sg_exit_e
sg_options_read(const sg_subcommand_t *sub, char **argv, json_t *options)
{
    char     mark;
    sg_str_t name;

    while (*argv) {
        if (sg_option_read(sub, &argv, options) != SG_EXIT_OK) {
            return SG_EXIT_USAGE;
        }
    }

    name = sg_option_missing(sub->arguments, true, options, &mark);

    if (name.len == 0 || mark == ']') {
        name = sg_option_missing(sub->options, false, options, &mark);
    }

    if (name.len) {
        return sg_option_fail(sub, name, "is required");
    }

    return SG_EXIT_OK;
}
