/*
 * Every answer that the gate gives in place of the backend's.  Clients match
 * on the codes, and on the messages of the 429s: none of them may change.
 */

#ifndef SG_REFUSAL_H
#define SG_REFUSAL_H


/* clang-format off */

/* code, status, RFC 6750 error, message */
#define SG_REFUSALS(X)                                                         \
    X(CREDENTIALS_CONFLICT, 400, "invalid_request",                            \
      "The request carries two different API keys.")                           \
    X(INVALID_BODY, 400, NULL,                                                 \
      "The request body cannot be checked.")                                   \
    X(VALIDATION_FAILED, 400, NULL,                                            \
      "The request breaks a rule of this route.")                              \
    X(API_KEY_MISSING, 401, "",                                                \
      "An API key is required.")                                               \
    X(API_KEY_INVALID, 401, "invalid_token",                                   \
      "The API key is not valid.")                                             \
    X(CREDITS_EXHAUSTED, 402, NULL,                                            \
      "The workspace has too few credits left for this request.")              \
    X(SCOPE_MISSING, 403, "insufficient_scope",                                \
      "The API key lacks the scope that this route needs.")                    \
    X(IP_NOT_ALLOWED, 403, NULL,                                               \
      "The API key may not be used from this address.")                        \
    X(IP_BLOCKED, 403, NULL,                                                   \
      "This address is blocked.")                                              \
    X(ORIGIN_NOT_ALLOWED, 403, NULL,                                           \
      "Web pages of this origin may not call the API.")                        \
    X(WORKSPACE_REQUIRED, 403, NULL,                                           \
      "This route needs a workspace.")                                         \
    X(WORKSPACE_SUSPENDED, 403, NULL,                                          \
      "The workspace is suspended.")                                           \
    X(JOB_NOT_FOUND, 404, NULL,                                               \
      "The workspace has no such job.")                                       \
    X(REQUEST_TOO_LARGE, 413, NULL,                                            \
      "The request body is too large.")                                        \
    X(RATE_LIMIT_EXCEEDED, 429, NULL,                                          \
      "Too many API requests. "                                                \
      "Retry after the number of seconds in Retry-After.")                     \
    X(CONCURRENCY_LIMIT_EXCEEDED, 429, NULL,                                   \
      "Concurrency limit exceeded for the current subscription.")              \
    X(TOO_MANY_RUNNING_JOBS, 429, NULL,                                       \
      "You have too many running jobs for this dataset")                      \
    X(TARGET_RESPONSE_TOO_LARGE, 502, NULL,                                    \
      "The target's response is too large.")                                   \
    X(UPSTREAM_UNAVAILABLE, 502, NULL,                                         \
      "The scraper is unavailable.")                                           \
    X(CAPACITY_EXCEEDED, 503, NULL,                                            \
      "All scrapers are busy. Retry shortly.")                                 \
    X(GATE_UNAVAILABLE, 503, NULL,                                             \
      "Limits cannot be checked right now. Retry shortly.")                    \
    X(UPSTREAM_TIMEOUT, 504, NULL,                                             \
      "The scraper did not answer in time.")

/* The refusals of the routes that the gate answers itself. */
#define SG_ADMIN_REFUSALS(X)                                                   \
    X(TOKEN_INVALID, 401, "",                                                  \
      "The token is missing or wrong.")                                        \
    X(TOKEN_INSUFFICIENT, 403, NULL,                                           \
      "The runner's token does not open this route.")                          \
    X(NOT_FOUND, 404, NULL,                                                    \
      "There is no such route.")                                               \
    X(METHOD_NOT_ALLOWED, 405, NULL,                                           \
      "The route does not take this method.")                                  \
    X(DEFINED_IN_FILE, 409, NULL,                                              \
      "The accounts file defines this; change it there.")                      \
    X(STATE_CONFLICT, 409, NULL,                                               \
      "It was changed meanwhile. Try again.")

typedef enum {
    SG_PASSED = 0,
#define SG_CODE(code, status, challenge, message) SG_##code,
    SG_REFUSALS(SG_CODE)

    /* Clients see this as TARGET_RESPONSE_TOO_LARGE, with its own message. */
    SG_DOMAIN_PAUSED,

    SG_ADMIN_REFUSALS(SG_CODE)
#undef SG_CODE
} sg_code_e;

/* clang-format on */


typedef struct {
    const char *code;
    unsigned    status;
    const char *challenge; /* NULL: no WWW-Authenticate */
    const char *message;
} sg_refusal_t;


/* Indexed by sg_code_e. */
extern const sg_refusal_t sg_refusals[];

#endif
