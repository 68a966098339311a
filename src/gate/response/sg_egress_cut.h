/*
 * Tells the client that its scrape was cut in the egress proxy.
 *
 * The backend cannot tell: to a browser, the cut looks like some images that
 * did not load.  Its answer is whole and passes unchanged, but is marked as
 * truncated and is not cached.  A backend may go on scraping after it has sent
 * its header, and then the mark is a trailer.
 */

#ifndef SG_EGRESS_CUT_H
#define SG_EGRESS_CUT_H

#include "gate/request/sg_request.h"


/* When the backend's header has come, and after each read of its body. */
void sg_egress_cut_watch(sg_request_t *req);
void sg_egress_cut_on_read(sg_request_t *req);

/* Before the header goes out, and before each part of the body. */
ngx_int_t sg_egress_cut_add_header(sg_request_t *req);
ngx_int_t sg_egress_cut_add_trailer(sg_request_t *req, ngx_chain_t *in);

#endif
