/*
 * Every answer that the gate gives in place of the backend's.  Clients match
 * on the codes, and on the messages of the 429s: none of them may change.
 */

#ifndef SG_REFUSAL_H
#define SG_REFUSAL_H

#include "core/base/sg_str.h"


/* What a runner does with an input of a batch that the gate has refused. */
typedef enum {
    SG_ON_REFUSAL_FINAL, /* record the refusal as the input's error */
    SG_ON_REFUSAL_RETRY, /* try again, and count a failed attempt */
    SG_ON_REFUSAL_WAIT,  /* try again, and count no attempt */

    /* Wait while other requests have credits reserved that may come back. */
    SG_ON_REFUSAL_WAIT_FOR_CREDITS,

    /* Stop the batch, since every other input would be refused too. */
    SG_ON_REFUSAL_STOP_BATCH
} sg_on_refusal_e;


/* clang-format off */

/*
 * The columns are the code, the HTTP status, what a runner does about it
 * (sg_on_refusal_e, without the prefix), the RFC 6750 error and the message.
 */
#define SG_REFUSALS(X)                                                         \
    X(CREDENTIALS_CONFLICT, 400, FINAL, "invalid_request",                     \
      "The request carries two different API keys.")                           \
    X(INVALID_BODY, 400, FINAL, NULL,                                          \
      "The request body cannot be checked.")                                   \
    X(VALIDATION_FAILED, 400, FINAL, NULL,                                     \
      "The request breaks a rule of this route.")                              \
    X(API_KEY_MISSING, 401, WAIT, "",                                          \
      "An API key is required.")                                               \
    X(API_KEY_INVALID, 401, STOP_BATCH, "invalid_token",                       \
      "The API key is not valid.")                                             \
    X(CREDITS_EXHAUSTED, 402, WAIT_FOR_CREDITS, NULL,                          \
      "The workspace has too few credits left for this request.")              \
    X(COST_TOO_HIGH, 402, FINAL, NULL,                                         \
      "The request could cost more than its X-Max-Cost.")                      \
    X(SCOPE_MISSING, 403, STOP_BATCH, "insufficient_scope",                    \
      "The API key lacks the scope that this route needs.")                    \
    X(IP_NOT_ALLOWED, 403, FINAL, NULL,                                        \
      "The API key may not be used from this address.")                        \
    X(IP_BLOCKED, 403, FINAL, NULL,                                            \
      "This address is blocked.")                                              \
    X(ORIGIN_NOT_ALLOWED, 403, FINAL, NULL,                                    \
      "Web pages of this origin may not call the API.")                        \
    X(WORKSPACE_REQUIRED, 403, STOP_BATCH, NULL,                               \
      "This route needs a workspace.")                                         \
    X(WORKSPACE_SUSPENDED, 403, STOP_BATCH, NULL,                              \
      "The workspace is suspended.")                                           \
    X(WORKSPACE_EXPIRED, 403, STOP_BATCH, NULL,                                \
      "The workspace's subscription or trial has ended.")                      \
    X(TARGET_DENIED, 403, FINAL, NULL,                                         \
      "This site may not be scraped.")                                         \
    X(JOB_NOT_FOUND, 404, FINAL, NULL,                                         \
      "The workspace has no such job.")                                        \
    X(REQUEST_IN_PROGRESS, 409, WAIT, NULL,                                    \
      "The first request with that Idempotency-Key is still running. "         \
      "Retry after the number of seconds in Retry-After.")                     \
    X(JOB_ALREADY_STARTED, 409, FINAL, NULL,                                   \
      "That Idempotency-Key has already started a job.")                       \
    X(REQUEST_TOO_LARGE, 413, FINAL, NULL,                                     \
      "The request body is too large.")                                        \
    X(IDEMPOTENCY_MISMATCH, 422, FINAL, NULL,                                  \
      "That Idempotency-Key was used for another request.")                    \
    X(RATE_LIMIT_EXCEEDED, 429, FINAL, NULL,                                   \
      "Too many API requests. "                                                \
      "Retry after the number of seconds in Retry-After.")                     \
    X(CONCURRENCY_LIMIT_EXCEEDED, 429, WAIT, NULL,                             \
      "Concurrency limit exceeded for the current subscription.")              \
    X(TARGET_BUSY, 429, WAIT, NULL,                                            \
      "The target site takes no more requests for now. "                       \
      "Retry after the number of seconds in Retry-After.")                     \
    X(TOO_MANY_RUNNING_JOBS, 429, FINAL, NULL,                                 \
      "You have too many running jobs for this dataset")                       \
    X(TARGET_RESPONSE_TOO_LARGE, 502, FINAL, NULL,                             \
      "The target's response is too large.")                                   \
    X(UPSTREAM_UNAVAILABLE, 502, RETRY, NULL,                                  \
      "The scraper is unavailable.")                                           \
    X(CAPACITY_EXCEEDED, 503, WAIT, NULL,                                      \
      "All scrapers are busy. Retry shortly.")                                 \
    X(GATE_UNAVAILABLE, 503, WAIT, NULL,                                       \
      "Limits cannot be checked right now. Retry shortly.")                    \
    X(UPSTREAM_TIMEOUT, 504, RETRY, NULL,                                      \
      "The scraper did not answer in time.")

/* The refusals of the routes that the gate answers itself. */
#define SG_ADMIN_REFUSALS(X)                                                   \
    X(TOKEN_INVALID, 401, FINAL, "",                                           \
      "The token is missing or wrong.")                                        \
    X(TOKEN_INSUFFICIENT, 403, FINAL, NULL,                                    \
      "The runner's token does not open this route.")                          \
    X(MANAGE_REQUIRED, 403, FINAL, NULL,                                       \
      "Only a key with \"manage\" may manage keys.")                           \
    X(RIGHTS_EXCEEDED, 403, FINAL, NULL,                                       \
      "That key may do more than yours.")                                      \
    X(NOT_FOUND, 404, FINAL, NULL,                                             \
      "There is no such route.")                                               \
    X(METHOD_NOT_ALLOWED, 405, FINAL, NULL,                                    \
      "The route does not take this method.")                                  \
    X(STORAGE_EXCEEDED, 413, FINAL, NULL,                                      \
      "The workspace has used up its storage.")                                \
    X(DEFINED_IN_FILE, 409, FINAL, NULL,                                       \
      "The accounts file defines this; change it there.")                      \
    X(TOO_MANY_KEYS, 409, FINAL, NULL,                                         \
      "The workspace has too many keys.")                                      \
    X(STATE_CONFLICT, 409, FINAL, NULL,                                        \
      "It was changed meanwhile. Try again.")

typedef enum {
    SG_PASSED = 0,
#define SG_CODE(code, status, action, challenge, message) SG_##code,
    SG_REFUSALS(SG_CODE)

    /* Clients see this as TARGET_RESPONSE_TOO_LARGE, with its own message. */
    SG_DOMAIN_PAUSED,

    SG_ADMIN_REFUSALS(SG_CODE)
#undef SG_CODE
} sg_code_e;

/* clang-format on */


typedef struct {
    const char     *code;
    unsigned        status;
    sg_on_refusal_e action;
    const char     *challenge; /* NULL: no WWW-Authenticate */
    const char     *message;
} sg_refusal_t;


/* Indexed by sg_code_e. */
extern const sg_refusal_t sg_refusals[];

/* Looks a code up by its text.  An unknown one, from a newer gate, is final. */
sg_on_refusal_e sg_refusal_action(sg_str_t code);

#endif
