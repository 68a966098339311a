/*
 * Values as the scanners of request bodies report them.  A scanner is fed a
 * body in pieces of any size and keeps only the start of each value, so its
 * memory does not depend on the body.
 */

#ifndef SG_VALUE_H
#define SG_VALUE_H

#include "core/base/sg_str.h"


#define SG_TOKEN_SIZE 2048
#define SG_MAX_VALUES 1000000

#define SG_TOO_MANY_VALUES "it has more than 1000000 values"


typedef enum {
    SG_NULL,
    SG_FALSE,
    SG_TRUE,
    SG_NUMBER,
    SG_STRING,
    SG_LIST,
    SG_OBJECT,
    SG_TEXT /* from a query or a form, which have no types */
} sg_type_e;

typedef struct {
    sg_type_e type;
    sg_str_t  text;    /* decoded */
    bool      clipped; /* the text is only the start of the value */
} sg_value_t;

typedef struct {
    size_t  len; /* of the whole token, of which "data" has the start */
    uint8_t data[SG_TOKEN_SIZE];
} sg_token_t;


#define sg_value_is_string(value)                                              \
    ((value)->type == SG_STRING || (value)->type == SG_TEXT)

void       sg_token_append(sg_token_t *token, const uint8_t *data, size_t len);
sg_value_t sg_token_value(const sg_token_t *token, sg_type_e type);

/*
 * Reads a finite number, or text that every backend would read as the same
 * number.  Returns false for anything else.
 */
bool sg_value_number(const sg_value_t *value, double *number);


static inline void
sg_token_add(sg_token_t *token, uint8_t byte)
{
    if (token->len < SG_TOKEN_SIZE) {
        token->data[token->len] = byte;
    }

    token->len++;
}

#endif
