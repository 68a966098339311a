/*
 * Header values with parameters, such as "multipart/form-data; boundary=x".
 */

#ifndef SG_MEDIA_H
#define SG_MEDIA_H

#include "core/base/sg_str.h"


/* Whether the part before the parameters is this, in any letter case. */
bool sg_media_is(sg_str_t header, const char *type);

/*
 * Finds a parameter; *value has NULL data when it is absent.  Returns false for
 * what parsers read differently: a second copy, NAME*, or an odd use of quotes.
 */
bool sg_media_parameter(sg_str_t header, const char *name, sg_str_t *value);

/*
 * Whether the charset parameter is absent, or names a known superset of ASCII.
 */
bool sg_media_is_ascii(sg_str_t header);

/*
 * Whether the header is that type, with no parameter but such a charset.  Some
 * servers search the whole header for a type's name, so any other parameter
 * could make them read the body as another type.
 */
bool sg_media_is_only(sg_str_t header, sg_str_t type);

#endif
