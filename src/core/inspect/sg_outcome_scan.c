#include "core/inspect/sg_outcome_scan.h"

#include <math.h>

#include "core/inspect/sg_media.h"


#define SG_LONGEST_WAIT 86400 /* s */

#define sg_bit(i) (1U << (i))


/* The number of names that come before the field's last "[]". */
static unsigned
sg_field_list_names(const sg_field_t *field)
{
    unsigned n = field->n;

    while (n && !sg_field_list_at(field, n)) {
        n--;
    }

    return n;
}


const char *
sg_outcome_fields_check(const sg_outcome_fields_t *fields)
{
    sg_field_t        list, first = { 0 };
    const sg_field_t *field = fields->field;

    if (field[SG_FIELD_SECOND_STATUS].text.len
        && field[SG_FIELD_SECOND_STATUS].lists != field[SG_FIELD_STATUS].lists)
    {
        return "has two \"status=\" that are not in the same list";
    }

    for (; field < fields->field + SG_OUTCOME_FIELDS; field++) {
        if (field->lists == 0) {
            continue;
        }

        list = *field;
        list.n = sg_field_list_names(field);

        if (first.lists && !sg_field_eq(&first, &list)) {
            return "has fields in different lists";
        }

        first = list;
    }

    return NULL;
}


bool
sg_outcome_type_is_lines(sg_str_t type)
{
    return sg_str_among(sg_str_trim(sg_str_cut(&type, ';')),
                        "application/x-ndjson application/ndjson "
                        "application/jsonl application/x-jsonl "
                        "application/jsonlines application/x-jsonlines "
                        "application/stream+json");
}


bool
sg_outcome_type_is_json(sg_str_t type)
{
    sg_str_t suffix = type;

    suffix = sg_str_cut(&suffix, ';');
    (void) sg_str_cut(&suffix, '+');

    return sg_media_is(type, "application/json") || sg_media_is(suffix, "json")
           || sg_outcome_type_is_lines(type);
}


uint16_t
sg_outcome_parse_status(sg_str_t text)
{
    double     n;
    sg_value_t value = { .type = SG_NUMBER };

    /* A reason may follow, as in "404 Not Found". */

    text = sg_str_trim(text);
    value.text = sg_str_cut(&text, ' ');

    if (!sg_value_number(&value, &n) || n < 100 || n > 999 || n != floor(n)) {
        return 0;
    }

    return (uint16_t) n;
}


uint32_t
sg_outcome_parse_wait(sg_str_t text, sg_until_date_pt until_date)
{
    double     seconds;
    sg_value_t value = { .type = SG_NUMBER, .text = text };

    if (!sg_value_number(&value, &seconds)) {
        seconds = until_date ? (double) until_date(sg_str_trim(text)) : 0;
    }

    return (uint32_t) ceil(fmin(fmax(seconds, 0), SG_LONGEST_WAIT) * 1000);
}


static uint32_t
sg_outcome_parse(sg_outcome_scan_t *scan, unsigned i, const sg_value_t *value)
{
    if (i == SG_FIELD_OK) {
        return value->type == SG_FALSE
               || sg_str_eq(value->text, sg_literal("false"));
    }

    if (value->clipped || value->text.len == 0) {
        return 0;
    }

    if (i == SG_FIELD_RETRY_AFTER) {
        return sg_outcome_parse_wait(value->text, scan->options.until_date);
    }

    return sg_outcome_parse_status(value->text);
}


static sg_statement_t
sg_outcome_statement(const sg_outcome_values_t *values)
{
    unsigned i;
    uint32_t value[SG_OUTCOME_FIELDS];

    for (i = 0; i < SG_OUTCOME_FIELDS; i++) {
        value[i] = values->repeated & sg_bit(i) ? 0 : values->value[i];
    }

    if (value[SG_FIELD_STATUS] == 0) {
        value[SG_FIELD_STATUS] = value[SG_FIELD_SECOND_STATUS];
    }

    return (sg_statement_t){ value[SG_FIELD_STATUS], value[SG_FIELD_OK],
                             value[SG_FIELD_RETRY_AFTER] };
}


/* Takes from the second statement what the first leaves out. */
static sg_statement_t
sg_statement_fill(sg_statement_t first, sg_statement_t second)
{
    first.failed |= second.failed;

    if (first.status == 0) {
        first.status = second.status;
    }

    if (first.retry_after == 0) {
        first.retry_after = second.retry_after;
    }

    return first;
}


static void
sg_outcome_end_element(sg_outcome_scan_t *scan)
{
    bool                charged;
    sg_statement_t      own;
    sg_outcome_group_t *group;

    if (!scan->in_element) {
        return;
    }

    own = sg_outcome_statement(&scan->element);
    charged = sg_status_is_charged(scan->options.terms.charge_on, own.status);
    group = &scan->groups[own.failed | (own.status != 0) << 1 | charged << 2
                          | sg_status_blocks(own.status) << 3
                          | sg_status_throttles(own.status) << 4];

    if (group->n++ == 0) {
        group->statement = own;
    }

    if (own.status < group->statement.status) {
        group->statement.status = own.status;
    }

    if (own.retry_after > group->statement.retry_after) {
        group->statement.retry_after = own.retry_after;
    }

    scan->in_element = false;
    scan->element = (sg_outcome_values_t){ 0 };
}


static void
sg_outcome_end_document(sg_outcome_scan_t *scan, bool whole)
{
    bool                has_elements = scan->in_element;
    sg_statement_t      all = sg_outcome_statement(&scan->document);
    sg_outcome_terms_t *terms = &scan->options.terms;
    sg_outcome_group_t *group;

    all = sg_statement_fill(all, scan->options.header);

    sg_outcome_end_element(scan);

    for (group = scan->groups;
         has_elements && group < scan->groups + SG_OUTCOME_GROUPS; group++)
    {
        if (group->n) {
            sg_outcomes_add(&scan->outcomes, terms,
                            sg_statement_fill(group->statement, all), group->n);
            group->n = 0;
        }
    }

    /*
     * A line without any of the fields is no element, unless they may be in the
     * part that is missing.  An empty list has none to pay for.
     */

    if (!has_elements && (scan->has_list || scan->document.seen || !whole)) {
        all.failed |= scan->has_list && whole && scan->options.elements > 0;
        sg_outcomes_add(&scan->outcomes, terms, all, 1);
    }

    scan->outcomes.of_elements |= scan->has_list;
    scan->has_list = false;
    scan->document = (sg_outcome_values_t){ 0 };
}


static bool
sg_outcome_name_matches(const sg_field_t *path, unsigned i, unsigned names,
                        sg_str_t name)
{
    if (i == SG_FIELD_RETRY_AFTER && names + 1 == path->n) {
        return sg_str_eq_nocase(name, path->name[names]);
    }

    return sg_str_eq(name, path->name[names]);
}


static bool
sg_outcome_on_name(void *data, sg_str_t name)
{
    unsigned               i, fields = 0, again;
    sg_outcome_scan_t     *scan = data;
    sg_outcome_position_t *object = &scan->open[scan->depth - 1];

    for (i = 0; i < SG_OUTCOME_FIELDS; i++) {
        if ((object->fields & sg_bit(i))
            && sg_outcome_name_matches(&scan->paths.field[i], i, object->names,
                                       name))
        {
            fields |= sg_bit(i);
        }
    }

    again = fields & object->seen;
    object->seen |= fields;

    /* Of two lists, nobody can tell which one has the elements. */

    if ((again & scan->listed) && scan->depth <= scan->element_depth) {
        return false;
    }

    scan->element.repeated |= again & scan->listed;
    scan->document.repeated |= again & ~scan->listed;
    scan->next = (sg_outcome_position_t){ .fields = fields,
                                          .names = object->names + 1 };

    if (fields == 0) {
        sg_json_scan_skip(&scan->json);
    }

    return true;
}


/* Keeps the value for each field that ends here; returns those that go on. */
static unsigned
sg_outcome_take(sg_outcome_scan_t *scan, const sg_outcome_position_t *here,
                const sg_value_t *value)
{
    unsigned             i, deeper = 0;
    const sg_field_t    *path;
    sg_outcome_values_t *values;

    for (i = 0; i < SG_OUTCOME_FIELDS; i++) {
        path = &scan->paths.field[i];

        if (!(here->fields & sg_bit(i))) {
            continue;
        }

        if (sg_field_list_at(path, here->names) && !here->in_list) {
            deeper |= value->type == SG_LIST ? sg_bit(i) : 0;

        } else if (here->names < path->n) {
            deeper |= value->type == SG_OBJECT ? sg_bit(i) : 0;

        } else {
            values = path->lists ? &scan->element : &scan->document;
            values->seen |= sg_bit(i);
            values->value[i] = sg_outcome_parse(scan, i, value);
        }
    }

    return deeper;
}


static bool
sg_outcome_on_value(void *data, const sg_value_t *value)
{
    sg_outcome_scan_t    *scan = data;
    sg_outcome_position_t here = scan->next;

    if (scan->depth == 0) {
        if (scan->in_document) {
            sg_outcome_end_document(scan, true);
            scan->outcomes.of_elements = true;
        }

        scan->in_document = true;
        here = (sg_outcome_position_t){ .fields = scan->used };

    } else if (scan->open[scan->depth - 1].is_list) {
        here = scan->open[scan->depth - 1];
        here.in_list = true;
    }

    if ((here.fields & scan->listed) && scan->depth == scan->element_depth) {
        sg_outcome_end_element(scan);
        scan->in_element = true;
    }

    here.fields = sg_outcome_take(scan, &here, value);
    here.is_list = value->type == SG_LIST;

    if (!here.is_list && value->type != SG_OBJECT) {
        return true;
    }

    scan->open[scan->depth++] = here;
    scan->has_list |= (here.fields & scan->listed)
                      && scan->depth == scan->element_depth;

    if (here.fields == 0) {
        sg_json_scan_skip(&scan->json);
    }

    return true;
}


static bool
sg_outcome_on_close(void *data)
{
    sg_outcome_scan_t *scan = data;

    scan->depth--;

    return true;
}


/* Leaves of the path only what follows its last "[]". */
static void
sg_field_enter_element(sg_field_t *path)
{
    unsigned names = sg_field_list_names(path);

    path->n -= names;
    path->lists = 0;

    memmove(path->name, path->name + names, path->n * sizeof(sg_str_t));
}


void
sg_outcome_scan_init(sg_outcome_scan_t          *scan,
                     const sg_outcome_options_t *options)
{
    static const sg_json_sink_t sink = { sg_outcome_on_name,
                                         sg_outcome_on_value,
                                         sg_outcome_on_close };

    unsigned    i;
    sg_field_t *path;

    memset(scan, 0, offsetof(sg_outcome_scan_t, json));

    scan->options = *options;
    scan->paths = *options->fields;
    scan->outcomes.of_elements = options->lines;

    for (i = 0; i < SG_OUTCOME_FIELDS; i++) {
        path = &scan->paths.field[i];
        scan->used |= path->text.len ? sg_bit(i) : 0;

        if (options->lines) {
            sg_field_enter_element(path);
        }

        if (path->lists) {
            scan->listed |= sg_bit(i);
            scan->element_depth = sg_field_list_names(path)
                                  + __builtin_popcount(path->lists);
        }
    }

    sg_json_scan_init(&scan->json, &sink, scan);
    scan->json.lines = true;
}


void
sg_outcome_scan(sg_outcome_scan_t *scan, sg_str_t piece)
{
    scan->malformed = scan->malformed || !sg_json_scan(&scan->json, piece);
}


sg_outcomes_t
sg_outcome_scan_end(sg_outcome_scan_t *scan, bool whole)
{
    double         seen, elements = scan->options.elements;
    sg_outcomes_t *outcomes = &scan->outcomes;

    if (whole && !scan->malformed) {
        scan->malformed = !sg_json_scan_end(&scan->json);
    }

    /* A line that had ended stands, whatever is wrong with the next. */

    if (scan->in_document && (!scan->malformed || scan->json.at_line)) {
        sg_outcome_end_document(scan, scan->depth == 0);
    }

    outcomes->partial = outcomes->of_elements && (!whole || scan->malformed);

    seen = (double) outcomes->count[SG_OUTCOME_OK]
           + outcomes->count[SG_OUTCOME_BLOCKED]
           + outcomes->count[SG_OUTCOME_FAILED];

    if (seen == 0) {
        *outcomes = (sg_outcomes_t){ 0 };
    }

    if (seen == 0
        || (outcomes->partial
            && (scan->malformed || elements == 0 || seen < elements)))
    {
        sg_outcomes_add(outcomes, &scan->options.terms, scan->options.header,
                        1);
    }

    return *outcomes;
}
