#include "core/inspect/sg_override.h"

#include <stdio.h>


static const char *
sg_override_take_rate(void *data, sg_str_t text)
{
    sg_rate_t *rate = data;

    return rate->count ? "a target has only one rate"
                       : sg_rate_parse(text, rate);
}


static bool
sg_override_read_members(sg_reader_t *reader, json_t *object,
                         sg_target_rule_t *rule)
{
    sg_target_limit_t *limit = &rule->limit;

    *limit = (sg_target_limit_t){ 0 };

    if (!sg_reader_integer(reader, object, "concurrency", 1,
                           SG_TARGET_MAX_CONCURRENCY, &limit->concurrency)
        || !sg_reader_strings(reader, object, "rate", sg_override_take_rate,
                              &limit->rate)
        || !sg_reader_boolean(reader, object, "deny", &limit->deny))
    {
        return false;
    }

    rule->gives = (limit->concurrency ? SG_GIVES_CONCURRENCY : 0)
                  | (limit->rate.count ? SG_GIVES_RATE : 0)
                  | (sg_reader_get(object, "deny") ? SG_GIVES_DENY : 0);

    return rule->gives
           || sg_reader_fail(reader, NULL,
                             "one of concurrency, rate and deny is required");
}


bool
sg_override_read(sg_reader_t *reader, json_t *object, sg_target_rule_t *rule)
{
    return sg_reader_object(reader, object, "concurrency rate deny")
           && sg_override_read_members(reader, object, rule);
}


json_t *
sg_override_json(const sg_target_rule_t *rule)
{
    char    rate[SG_RATE_TEXT_SIZE];
    json_t *object = json_object();

    if (rule->gives & SG_GIVES_CONCURRENCY) {
        (void) json_object_set_new(object, "concurrency",
                                   json_integer(rule->limit.concurrency));
    }

    if (rule->gives & SG_GIVES_RATE) {
        (void) json_object_set_new(
            object, "rate", json_string(sg_rate_text(rule->limit.rate, rate)));
    }

    if (rule->gives & SG_GIVES_DENY) {
        (void) json_object_set_new(object, "deny",
                                   json_boolean(rule->limit.deny));
    }

    return object;
}


sg_str_t
sg_override_line(const sg_target_rule_t *rule, char buf[SG_OVERRIDE_SIZE])
{
    size_t  head, len, room;
    json_t *object = sg_override_json(rule);

    head = snprintf(buf, SG_OVERRIDE_SIZE, "\n%.*s ", (int) rule->domain.len,
                    rule->domain.data);
    room = SG_OVERRIDE_SIZE - head;
    len = json_dumpb(object, buf + head, room, JSON_COMPACT);

    json_decref(object);

    return sg_str(buf, len && len <= room ? head + len : 0);
}


/* Takes the first line from the text, with the line feed that begins it. */
static sg_str_t
sg_override_next(sg_str_t *text)
{
    sg_str_t       line = *text;
    const uint8_t *end = memchr(text->data + 1, '\n', text->len - 1);

    if (end) {
        line.len = end - line.data;
    }

    *text = sg_str(text->data + line.len, text->len - line.len);

    return line;
}


/* Returns the line's domain, and leaves its object. */
static sg_str_t
sg_override_domain(sg_str_t *line)
{
    (void) sg_str_skip(line, sg_literal("\n"));

    return sg_str_cut(line, ' ');
}


size_t
sg_override_count(sg_str_t text)
{
    size_t n;

    for (n = 0; text.len; n++) {
        (void) sg_override_next(&text);
    }

    return n;
}


sg_str_t
sg_override_find(sg_str_t text, sg_str_t domain)
{
    sg_str_t line, rest;

    while (text.len) {
        line = rest = sg_override_next(&text);

        if (sg_str_eq(sg_override_domain(&rest), domain)) {
            return line;
        }
    }

    return text;
}


void
sg_override_parse(sg_str_t text, sg_target_table_t *table)
{
    json_t           *object;
    sg_str_t          line;
    sg_error_t        error;
    sg_target_rule_t *rule;

    for (table->n = 0; text.len;) {
        line = sg_override_next(&text);

        rule = &table->rule[table->n];
        rule->domain = sg_override_domain(&line);

        /* A member that a later release has added is ignored. */

        object = sg_json_parse(line, &error);

        if (rule->domain.len <= SG_HOST_MAX
            && sg_override_read_members(&(sg_reader_t){ .error = &error },
                                        object, rule))
        {
            table->n++;
        }

        json_decref(object);
    }

    (void) sg_target_table_sort(table);
}
