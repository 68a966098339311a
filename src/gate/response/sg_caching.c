#include "gate/response/sg_caching.h"

#include "conf/sg_retries_conf.h"
#include "gate/request/sg_request_digest.h"
#include "nginx_hooks/sg_proxy_cache.h"
#include "os/sg_random.h"


#define SG_NO_DIGEST "none-"


sg_str_t
sg_caching_key(ngx_http_request_t *r)
{
    char         *text;
    sg_digest_t   digest;
    sg_request_t *req = sg_request_find(r);

    text = ngx_pnalloc(r->pool, sizeof(SG_NO_DIGEST) + SG_DIGEST_HEX_LEN);

    /* Without its digest, nothing is stored under the empty key that is left. */

    if (req) {
        req->keys_cache = 1;
        req->request_digest = text ? req->request_digest : NULL;
    }

    if (text == NULL) {
        return sg_str(NULL, 0);
    }

    if (req && sg_request_cache_digest(req, &digest)) {
        sg_proxy_cache_watch_client(r);
        sg_digest_hex(&digest, text);
        return sg_cstr(text);
    }

    return sg_random_hex(stpcpy(text, SG_NO_DIGEST)) ? sg_cstr(text)
                                                     : sg_str(NULL, 0);
}


sg_str_t
sg_caching_zone(ngx_http_request_t *r)
{
    sg_digest_t   digest;
    sg_request_t *req = sg_request_find(r);

    return req && sg_route_conf(r)->has_cache
                   && sg_request_cache_digest(req, &digest)
               ? sg_literal(SG_CACHE_ZONE)
               : sg_literal("off");
}


static bool
sg_answer_is_spoilt(sg_request_t *req)
{
    return req->refused || req->truncated || req->outcomes.partial
           || req->outcomes.count[SG_OUTCOME_BLOCKED]
           || req->outcomes.count[SG_OUTCOME_FAILED];
}


void
sg_caching_header(sg_request_t *req)
{
    sg_digest_t digest;

    if (!req->keys_cache || req->fills_cache) {
        return;
    }

    if (sg_answer_is_spoilt(req) || !sg_request_cache_digest(req, &digest)) {
        sg_upstream_no_store(req->r);

    } else if (req->r->headers_out.content_length_n != 0) {
        req->fills_cache = sg_proxy_cache_defer(req->r);
    }
}


void
sg_caching_end(sg_request_t *req, bool whole)
{
    bool store = whole && !sg_answer_is_spoilt(req);

    if (req->fills_cache) {
        sg_request_debug(req, "the answer may be cached:%d", store);

        req->fills_cache = 0;
        sg_proxy_cache_finish(req->r, store);
    }
}
