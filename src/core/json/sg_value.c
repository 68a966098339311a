#include "core/json/sg_value.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>


void
sg_token_append(sg_token_t *token, const uint8_t *data, size_t len)
{
    size_t room;

    if (token->len < SG_TOKEN_SIZE) {
        room = SG_TOKEN_SIZE - token->len;
        memcpy(token->data + token->len, data, len < room ? len : room);
    }

    token->len += len;
}


sg_value_t
sg_token_value(const sg_token_t *token, sg_type_e type)
{
    bool clipped = token->len > SG_TOKEN_SIZE;

    return (sg_value_t){
        type, sg_str(token->data, clipped ? SG_TOKEN_SIZE : token->len), clipped
    };
}


bool
sg_value_number(const sg_value_t *value, double *number)
{
    char     buf[128], *end;
    double   whole;
    sg_str_t text = sg_str_trim(value->text);

    if (value->clipped || text.len == 0 || text.len >= sizeof(buf)
        || (value->type != SG_NUMBER && value->type != SG_STRING
            && value->type != SG_TEXT))
    {
        return false;
    }

    memcpy(buf, text.data, text.len);
    buf[text.len] = '\0';

    *number = strtod(buf, &end);

    if (strspn(buf, "0123456789+-.eE") != text.len || *end || isinf(*number)) {
        return false;
    }

    if (value->type == SG_NUMBER || strpbrk(buf, "eE") == NULL) {
        return true;
    }

    /*
     * JavaScript's parseInt() stops at the exponent: "99999e-3" is 99999, and
     * "0.1e9" is 0.  Refuse text that it would read as zero, or as more than
     * the gate does.
     */

    whole = (double) strtoll(buf, NULL, 10);

    return whole != 0 && fabs(whole) <= fabs(*number);
}
