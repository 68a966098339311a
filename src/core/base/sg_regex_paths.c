#include "core/base/sg_regex_paths.h"


#define SG_REGEX_MAX_LEN  256
#define SG_REGEX_MAX_WAYS 1000

typedef struct {
    sg_regex_path_pt found;
    void            *data;
    unsigned         ways;
    uint8_t          path[SG_REGEX_MAX_LEN];
} sg_speller_t;


static void sg_spell(sg_speller_t *s, size_t len, sg_str_t rest);


/* Takes a character, an escape, a class or a group from a nonempty text. */
static sg_str_t
sg_take_atom(sg_str_t *rest)
{
    int      depth = 0;
    bool     in_class = false;
    size_t   i = 0;
    uint8_t  ch;
    sg_str_t atom = *rest;

    do {
        ch = atom.data[i++];

        if (ch == '\\') {
            i += i < atom.len;

        } else if (in_class || ch == '[') {
            in_class = ch != ']';

        } else {
            depth += (ch == '(') - (ch == ')');
        }

    } while (i < atom.len && (depth > 0 || in_class));

    *rest = sg_str(atom.data + i, atom.len - i);

    return sg_str(atom.data, i);
}


/* The one character that the atom matches, or -1. */
static int
sg_atom_character(sg_str_t atom)
{
    bool    escaped = atom.len == 2 && atom.data[0] == '\\';
    uint8_t ch = atom.data[atom.len - 1];

    if (escaped) {
        return sg_str_has(sg_literal(".-/+:;_~@=,"), ch) ? ch : -1;
    }

    if (atom.len > 1 || sg_str_has(sg_literal("\\[(){}*+?"), ch)) {
        return -1;
    }

    return ch;
}


/* Each level of the recursion has less of the expression left. */
/* NOLINTBEGIN(misc-no-recursion) */

/* Spells each of the alternatives, followed by the rest. */
static void
sg_spell_choice(sg_speller_t *s, size_t len, sg_str_t choice, sg_str_t rest)
{
    uint8_t  text[SG_REGEX_MAX_LEN], *end = text;
    sg_str_t atom;

    while (choice.len) {
        atom = sg_take_atom(&choice);

        if (atom.data[0] == '|') {
            sg_spell(s, len, sg_str(text, sg_put(end, rest) - text));
            end = text;

        } else {
            end = sg_put(end, atom);
        }
    }

    sg_spell(s, len, sg_str(text, sg_put(end, rest) - text));
}


/* Spells each member of a class such as "[12]", if it has only digits. */
static void
sg_spell_class(sg_speller_t *s, size_t len, sg_str_t members, sg_str_t rest)
{
    size_t i;

    for (i = 0; i < members.len; i++) {
        if (members.data[i] < '0' || members.data[i] > '9') {
            return;
        }
    }

    for (i = 0; i < members.len; i++) {
        s->path[len] = members.data[i];
        sg_spell(s, len + 1, rest);
    }
}


/* A group of an unknown kind keeps its "?", which gives no path. */
static sg_str_t
sg_group_content(sg_str_t group)
{
    sg_str_t content = sg_str(group.data + 1, group.len - 2);

    if (sg_str_skip(&content, sg_literal("?<"))
        || sg_str_skip(&content, sg_literal("?P<")))
    {
        (void) sg_str_cut(&content, '>');

    } else {
        (void) sg_str_skip(&content, sg_literal("?:"));
    }

    return content;
}


/* Goes on from the first "len" bytes of the path. */
static void
sg_spell(sg_speller_t *s, size_t len, sg_str_t rest)
{
    int      ch;
    sg_str_t atom;

    if (++s->ways > SG_REGEX_MAX_WAYS) {
        return;
    }

    while (rest.len && rest.data[0] != '$') {
        atom = sg_take_atom(&rest);

        if (atom.data[0] == '^' || sg_str_skip(&rest, sg_literal("*"))) {
            continue;
        }

        if (sg_str_skip(&rest, sg_literal("?"))) {
            sg_spell(s, len, rest);
        }

        if (atom.data[0] == '(' && atom.len > 1) {
            sg_spell_choice(s, len, sg_group_content(atom), rest);
            return;
        }

        if (atom.data[0] == '[' && atom.len > 1) {
            sg_spell_class(s, len, sg_str(atom.data + 1, atom.len - 2), rest);
            return;
        }

        ch = sg_atom_character(atom);
        if (ch < 0) {
            return;
        }

        s->path[len++] = (uint8_t) ch;
    }

    if (len && s->path[0] == '/') {
        s->found(sg_str(s->path, len), s->data);
    }
}

/* NOLINTEND(misc-no-recursion) */


/* No path and no text that is spelled is longer than the expression. */
void
sg_regex_paths(sg_str_t regex, sg_regex_path_pt found, void *data)
{
    sg_speller_t s = { .found = found, .data = data };

    if (regex.len <= SG_REGEX_MAX_LEN) {
        sg_spell_choice(&s, 0, regex, sg_literal(""));
    }
}
