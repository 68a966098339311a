#include "core/inspect/sg_form_scan.h"


void
sg_form_scan_init(sg_form_scan_t *scan, sg_pair_pt pair, void *data)
{
    scan->pair = pair;
    scan->data = data;
    scan->in_value = scan->after_semicolon = false;
    scan->nescape = 0;
    scan->name.len = scan->value.len = 0;
}


static void
sg_form_add(sg_form_scan_t *scan, uint8_t ch)
{
    sg_token_add(scan->in_value ? &scan->value : &scan->name, ch);

    if (scan->after_semicolon) {
        sg_token_add(&scan->inner, ch);
    }
}


/*
 * Returns whether the byte belongs to an escape.  A broken one is plain text.
 */
static bool
sg_form_unescape(sg_form_scan_t *scan, uint8_t ch)
{
    int     digit = sg_hex_digit(ch);
    uint8_t i;

    if (scan->nescape == 1 && digit >= 0) {
        scan->escape[scan->nescape++] = ch;
        return true;
    }

    if (scan->nescape == 2 && digit >= 0) {
        scan->nescape = 0;
        sg_form_add(scan,
                    (unsigned) sg_hex_digit(scan->escape[1]) << 4 | digit);
        return true;
    }

    for (i = 0; i < scan->nescape; i++) {
        sg_form_add(scan, scan->escape[i]);
    }

    scan->escape[0] = '%';
    scan->nescape = ch == '%';

    return ch == '%';
}


static bool
sg_form_report(sg_form_scan_t *scan)
{
    bool       ok;
    sg_value_t value = sg_token_value(&scan->value, SG_TEXT);

    ok = scan->pair(scan->data, sg_token_value(&scan->name, SG_TEXT).text,
                    &value);

    sg_form_scan_init(scan, scan->pair, scan->data);

    return ok;
}


static bool
sg_form_byte(sg_form_scan_t *scan, uint8_t ch)
{
    if ((scan->nescape || ch == '%') && sg_form_unescape(scan, ch)) {
        return true;
    }

    if (ch == '&') {
        return sg_form_report(scan);
    }

    /* Twisted, among others, also takes a semicolon for a separator. */

    if (ch == '=' && scan->after_semicolon) {
        scan->after_semicolon = false;

        if (!scan->pair(scan->data, sg_token_value(&scan->inner, SG_TEXT).text,
                        NULL)) {
            return false;
        }
    }

    if (ch == '=' && !scan->in_value) {
        scan->in_value = true;
        return true;
    }

    sg_form_add(scan, ch == '+' ? ' ' : ch);

    if (ch == ';') {
        scan->after_semicolon = true;
        scan->inner.len = 0;
    }

    return true;
}


bool
sg_form_scan(sg_form_scan_t *scan, sg_str_t piece)
{
    size_t i;

    for (i = 0; i < piece.len; i++) {
        if (!sg_form_byte(scan, piece.data[i])) {
            return false;
        }
    }

    return true;
}


bool
sg_form_scan_end(sg_form_scan_t *scan)
{
    return sg_form_byte(scan, '&');
}
