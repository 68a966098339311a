#include "cli/sg_print.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>


#define SG_CELL_SIZE 512


/*
 * Appends a value that is not a list to the cell.  Unprintable bytes become
 * "?", so that an answer cannot send escape sequences to the terminal.
 */
static void
sg_cell_add(char *cell, json_t *value)
{
    char       *p = cell + strlen(cell), dump[SG_CELL_SIZE] = "";
    const char *text = json_string_value(value);

    if (json_is_boolean(value)) {
        text = json_is_true(value) ? "yes" : "no";

    } else if (value == NULL || json_is_null(value)) {
        text = "-";

    } else if (text == NULL) {
        (void) json_dumpb(value, dump, sizeof(dump) - 1,
                          JSON_ENCODE_ANY | JSON_COMPACT
                              | JSON_REAL_PRECISION(15));
        text = dump;
    }

    (void) snprintf(p, SG_CELL_SIZE - (p - cell), p == cell ? "%s" : ",%s",
                    text);

    for (; *p; p++) {
        *p = isprint((unsigned char) *p) ? *p : '?';
    }
}


static const char *
sg_cell(char cell[SG_CELL_SIZE], json_t *value)
{
    size_t i;

    *cell = '\0';

    for (i = 0; i < json_array_size(value); i++) {
        sg_cell_add(cell, json_array_get(value, i));
    }

    if (i == 0) {
        sg_cell_add(cell, json_is_array(value) ? NULL : value);
    }

    return cell;
}


/*
 * Returns the text of the item's field, or the column's heading if the item is
 * NULL.
 */
static const char *
sg_table_cell(char cell[SG_CELL_SIZE], json_t *item, sg_str_t path)
{
    size_t   i;
    json_t  *value = item;
    sg_str_t name = path;

    while (path.len) {
        name = sg_str_cut(&path, '.');
        value = json_object_getn(value, (const char *) name.data, name.len);
    }

    for (i = 0; i < name.len; i++) {
        cell[i] = (char) toupper(name.data[i]);
    }

    cell[i] = '\0';

    return item ? sg_cell(cell, value) : cell;
}


/* Widens the columns to fit the row, and prints the row if "print" is set. */
static void
sg_table_row(json_t *item, const char *columns, int *width, bool print)
{
    char     cell[SG_CELL_SIZE];
    int      len;
    sg_str_t rest = sg_cstr(columns);

    for (; rest.len; width++) {
        len = (int) strlen(sg_table_cell(cell, item, sg_str_cut(&rest, ' ')));
        *width = len > *width ? len : *width;

        if (print) {
            (void) printf(rest.len ? "%-*s  " : "%.*s\n", *width, cell);
        }
    }
}


void
sg_print_rows(sg_table_print_t *table, json_t *items)
{
    int     pass;
    size_t  i;
    json_t *item;

    for (pass = 0; pass < 2; pass++) {
        sg_table_row(NULL, table->columns, table->width, pass && !table->begun);

        json_array_foreach(items, i, item)
        {
            sg_table_row(item, table->columns, table->width, pass);
        }
    }

    table->begun = true;
}


void
sg_print_table(json_t *items, const char *columns)
{
    sg_print_rows(&(sg_table_print_t){ .columns = columns }, items);
}


static void
sg_print_line(const char *outer, const char *name, json_t *value)
{
    char path[SG_CELL_SIZE], cell[SG_CELL_SIZE];

    (void) snprintf(path, sizeof(path), "%s%s%s", outer, *outer ? "." : "",
                    name);
    sg_make_printable(path, strlen(path), "", &(uint8_t){ 0 });
    (void) printf("%-32s %s\n", path, sg_cell(cell, value));
}


void
sg_print_record(json_t *record)
{
    json_t     *value, *inner;
    const char *name, *inner_name;

    json_object_foreach(record, name, value)
    {
        json_object_foreach(value, inner_name, inner)
        {
            sg_print_line(name, inner_name, inner);
        }

        if (!json_is_object(value)) {
            sg_print_line("", name, value);
        }
    }
}


void
sg_print_json_as(json_t *value, size_t flags)
{
    /* Otherwise jansson leaves the controls from U+0080 on unescaped. */

    if (isatty(STDOUT_FILENO)) {
        flags |= JSON_ENSURE_ASCII;
    }

    (void) json_dumpf(value, stdout, flags | JSON_REAL_PRECISION(15));
}


void
sg_print_json(json_t *value)
{
    sg_print_json_as(value, JSON_INDENT(2));
    (void) putchar('\n');
}


void
sg_print_answer(json_t *options, json_t *answer)
{
    if (json_object_get(options, "json")) {
        sg_print_json(answer);

    } else {
        sg_print_record(answer);
    }
}
