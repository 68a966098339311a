#include "store/accounts/sg_terms.h"

#include "nginx_hooks/sg_debug.h"
#include "nginx_hooks/sg_event.h"
#include "store/sg_node.h"


/* In ms.  The wait is shorter than any period of a session. */
#define SG_QUESTION_WAIT 800
#define SG_QUESTION_POLL 25

#define sg_caller_workspace(caller)                                            \
    sg_str((caller)->workspace, (caller)->workspace_len)


static sg_code_e
sg_terms_judge(const sg_caller_id_t *caller, const sg_search_t *found)
{
    const sg_workspace_t *workspace = found->workspace;

    if (found->outcome != SG_SEARCH_DONE) {
        return SG_GATE_UNAVAILABLE;
    }

    if (caller->is_user && workspace == NULL) {
        return SG_WORKSPACE_REQUIRED;
    }

    if (!caller->is_user
        && (!sg_key_valid(found->key, ngx_time())
            || !sg_str_eq(workspace->id, sg_caller_workspace(caller))))
    {
        return SG_API_KEY_INVALID;
    }

    if (workspace->suspended) {
        return SG_WORKSPACE_SUSPENDED;
    }

    return sg_workspace_has_expired(workspace) ? SG_WORKSPACE_EXPIRED
                                               : SG_PASSED;
}


static void
sg_terms_found(sg_waiter_t *waiter)
{
    sg_terms_search_t *search = sg_container(waiter, sg_terms_search_t, waiter);
    const sg_key_t    *key = search->account.key;
    sg_terms_t        *terms = &search->terms;

    const sg_workspace_t *workspace = search->account.workspace;

    *terms = (sg_terms_t){ .code = sg_terms_judge(&search->caller,
                                                  &search->account) };

    if (terms->code == SG_PASSED) {
        terms->monthly_credits = workspace->limits.monthly_credits;
        terms->overage_credits = workspace->limits.overage_credits;
        terms->billing_day = workspace->billing_day;

        if (key && key->ceilings) {
            terms->ceilings = *key->ceilings;
        }
    }

    sg_terms_cancel(search);
    search->done(search);
}


static void
sg_terms_search_here(sg_terms_search_t *search)
{
    ngx_int_t       rc;
    sg_caller_id_t *caller = &search->caller;

    search->waiter.wake = sg_terms_found;
    search->account.waiter = &search->waiter;

    if (caller->is_user) {
        rc = sg_directory_find_workspace(&search->account,
                                         sg_caller_workspace(caller), NULL);

    } else {
        rc = sg_directory_find_key(&search->account, &caller->digest, NULL);
    }

    if (rc == NGX_OK) {
        sg_terms_found(&search->waiter);
    }
}


/* Asks the question if there is room, or looks for its answer. */
static void
sg_terms_poll(ngx_event_t *ev)
{
    bool               answered = false;
    sg_terms_search_t *search = sg_container(ev, sg_terms_search_t, timer);
    sg_question_t     *question = search->question;
    uint64_t           now = sg_zone_lock_now(sg_node.zone);

    if (question == NULL) {
        search->question = sg_question_ask(
            &sg_node.zone->questions, &search->caller, search->deadline, now);
        search->serial = sg_node.zone->questions.serial;

    } else if (question->serial == search->serial
               && question->state == SG_QUESTION_ANSWERED)
    {
        search->terms = question->terms;
        question->expires = 0;
        answered = true;
    }

    sg_zone_unlock(sg_node.zone);

    if (answered) {
        search->done(search);

    } else if (now < search->deadline) {
        ngx_add_timer(ev, SG_QUESTION_POLL);

    } else {
        sg_debug(ngx_cycle->log, "terms: no newer worker has answered");
        sg_terms_search_here(search);
    }
}


void
sg_terms_find(sg_terms_search_t *search, const sg_key_t *key)
{
    search->caller.digest = key->digest;
    search->caller.is_user = key->is_user;
    search->caller.workspace_len = key->workspace->id.len;
    (void) sg_put(search->caller.workspace, key->workspace->id);

    if (!ngx_exiting) {
        sg_terms_search_here(search);
        return;
    }

    search->question = NULL;
    search->deadline = sg_now() + SG_QUESTION_WAIT;

    sg_event_init(&search->timer, sg_terms_poll, ngx_cycle->log);
    sg_terms_poll(&search->timer);
}


void
sg_terms_cancel(sg_terms_search_t *search)
{
    sg_event_cancel(&search->timer);
    sg_search_end(&search->account);

    search->account = (sg_search_t){ 0 };
}


static void
sg_terms_answer(sg_terms_search_t *search)
{
    sg_question_t *question = search->question;

    sg_zone_lock(sg_node.zone);

    if (question->serial == search->serial) {
        question->terms = search->terms;
        ngx_memory_barrier();
        question->state = SG_QUESTION_ANSWERED;
    }

    sg_zone_unlock(sg_node.zone);

    ngx_free(search);
}


/* Returns false if there is none to take. */
static bool
sg_terms_take_question(void)
{
    sg_question_t     *question;
    sg_terms_search_t *search;

    search = ngx_calloc(sizeof(sg_terms_search_t), ngx_cycle->log);
    if (search == NULL) {
        return false;
    }

    question = sg_question_take(&sg_node.zone->questions,
                                sg_zone_lock_now(sg_node.zone));

    if (question) {
        search->question = question;
        search->serial = question->serial;
        search->caller = question->caller;
    }

    sg_zone_unlock(sg_node.zone);

    if (question == NULL) {
        ngx_free(search);
        return false;
    }

    search->done = sg_terms_answer;
    sg_terms_search_here(search);

    return true;
}


void
sg_terms_answer_questions(void)
{
    size_t n = 0;

    if (ngx_exiting || sg_node.conf->accounts == NULL
        || sg_node.zone->questions.busy_until <= sg_now())
    {
        return;
    }

    while (n < SG_QUESTIONS_MAX && sg_terms_take_question()) {
        n++;
    }
}
