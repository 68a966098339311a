#include "runner/batch/sg_scrape.h"

#include <stdlib.h>
#include <sys/param.h>
#include <time.h>
#include <unistd.h>

#include "core/limits/sg_refusal.h"
#include "jobs/sg_task.h"
#include "os/sg_clock.h"
#include "runner/task/sg_runner_state.h"


#define SG_TICKET_LIFE    300 /* s */
#define SG_SCRAPE_TIMEOUT ((int64_t) 3600 * 1000)


/* The file is closed early, so that it and the answer's are not both open. */
static ssize_t
sg_scrape_read_body(void *data, uint8_t *buf, size_t size)
{
    sg_scrape_t *s = data;
    ssize_t      n = 0;

    if (s->body.has_file) {
        n = pread(s->body.file, buf, size, (off_t) s->sent);
    }

    s->sent += n > 0 ? n : 0;

    if (s->sent == s->body.in_file) {
        sg_body_buffer_free(&s->body);
    }

    return n;
}


static void
sg_scrape_add_ticket(sg_scrape_t *s, json_t *batch)
{
    char            text[SG_JOB_TICKET_SIZE];
    sg_job_ticket_t ticket = {
        .workspace = sg_fingerprint(0,
                                    sg_cstr(sg_task_text(batch, "workspace"))),
        .input_id = sg_task_input_id(sg_task_text(batch, "id"),
                                     s->input->index),
        .expires = time(NULL) + SG_TICKET_LIFE,
    };

    (void) sg_digest_parse(sg_cstr(sg_task_text(batch, "spec.key")),
                           &ticket.key);
    sg_job_ticket_write(&ticket, &sg_runner.ticket_secret, text);
    sg_transfer_header(&s->transfer, SG_JOB_TICKET_HEADER ": %s", text);
    sg_transfer_header(&s->transfer, SG_JOB_ID_HEADER ": %s",
                       sg_task_text(batch, "id"));
}


void
sg_scrape_send(sg_scrape_t *s, json_t *batch, const char *directory,
               sg_handler_pt done)
{
    sg_transfer_t *t = &s->transfer;

    sg_transfer_open(t, sg_task_text(batch, "spec.scrape"), SG_SCRAPE_TIMEOUT);

    t->max_answer = sg_runner.max_answer;
    t->piece_size = sg_runner.piece_size;
    t->directory = directory;

    sg_scrape_add_ticket(s, batch);
    sg_transfer_header(t, "Content-Type: application/json");
    sg_transfer_header(t, "Expect:");

    sg_transfer_set(t, CURLOPT_ACCEPT_ENCODING, "identity");
    sg_transfer_set(t, CURLOPT_POST, 1L);
    sg_transfer_set(t, CURLOPT_POSTFIELDSIZE,
                    (long) sg_body_buffer_size(&s->body));

    if (s->body.has_file) {
        sg_transfer_send_from(t, sg_scrape_read_body);

    } else {
        sg_transfer_set(t, CURLOPT_POSTFIELDS, s->body.tail.data);
    }

    s->began = (int64_t) sg_now();
    sg_transfer_start(t, done, s);
}


/* A text that is too long or not UTF-8 could not be stored. */
static void
sg_scrape_copy_text(char *to, size_t size, const char *text, const char *other)
{
    json_t *valid = json_string(text);

    (void) snprintf(to, size, "%s",
                    valid && *text && strlen(text) < size ? text : other);
    json_decref(valid);
}


static void
sg_scrape_decide(sg_scrape_t *s, sg_scrape_verdict_e verdict, const char *code,
                 const char *message)
{
    s->verdict = verdict;

    sg_scrape_copy_text(s->code, sizeof(s->code), code, "UNKNOWN");
    sg_scrape_copy_text(s->message, sizeof(s->message), message, s->code);
}


static void
sg_scrape_has_trouble(sg_scrape_t *s, sg_trouble_e trouble, const char *code,
                      const char *message)
{
    s->trouble = trouble;
    sg_scrape_decide(s, SG_SCRAPE_TROUBLE, code, message);
}


static sg_trouble_e
sg_trouble_of_status(long status)
{
    return status == 429 || status == 502 || status == 503 ? SG_TROUBLE_BUSY
                                                           : SG_TROUBLE_FAILED;
}


/* The number in a header or trailer, but "max" at most; or 0. */
static int64_t
sg_scrape_number(sg_scrape_t *s, const char *name, int64_t max)
{
    int64_t n = strtoll(sg_transfer_answer_header(&s->transfer, name), NULL,
                        10);

    return MIN(MAX(n, 0), max);
}


static void
sg_scrape_read_reply(sg_scrape_t *s, bool refused)
{
    sg_str_t domain = sg_cstr(
        sg_transfer_answer_header(&s->transfer, SG_JOB_TARGET_HEADER));

    s->has_reply = true;

    if (domain.len == 0) {
        return;
    }

    s->reply = (sg_target_reply_t){
        .name = sg_name_hash(domain),
        .interval = (double) sg_scrape_number(s, SG_JOB_INTERVAL_HEADER,
                                              INT64_MAX)
                    / 1000,
        .concurrency = sg_scrape_number(s, SG_JOB_CONCURRENCY_HEADER,
                                        INT32_MAX),
        .waited = sg_scrape_number(s, SG_JOB_TARGET_WAIT_HEADER,
                                   (int64_t) sg_now() - s->began),
        .refused = refused,
        .retry_after = s->retry_after,
    };
}


static void
sg_scrape_judge_refusal(sg_scrape_t *s, const char *code, const char *message)
{
    sg_on_refusal_e action = sg_refusal_action(sg_cstr(code));

    /* It is not TARGET_BUSY, on which a runner of 0.1.0 would not wait. */

    if (strcmp(code, sg_refusals[SG_CAPACITY_EXCEEDED].code) == 0
        && *sg_transfer_answer_header(&s->transfer, SG_JOB_TARGET_HEADER))
    {
        sg_scrape_read_reply(s, true);
        sg_scrape_decide(s, SG_SCRAPE_TARGET_BUSY, code, message);
        return;
    }

    switch (action) {

    case SG_ON_REFUSAL_FINAL:
        sg_scrape_decide(s, SG_SCRAPE_REFUSED, code, message);
        break;

    case SG_ON_REFUSAL_RETRY:
        sg_scrape_has_trouble(s, sg_trouble_of_status(s->transfer.status), code,
                              message);
        break;

    case SG_ON_REFUSAL_WAIT:
        sg_scrape_has_trouble(s, SG_TROUBLE_ELSEWHERE, code, message);
        break;

    case SG_ON_REFUSAL_WAIT_FOR_CREDITS:
        sg_scrape_decide(s, SG_SCRAPE_NO_CREDITS, code, message);
        break;

    case SG_ON_REFUSAL_STOP_BATCH:
        sg_scrape_decide(s, SG_SCRAPE_STOPS_BATCH, code, message);
        break;
    }

    if (*sg_transfer_answer_header(&s->transfer, SG_JOB_WAIT_HEADER) == '\0') {
        return;
    }

    if (action == SG_ON_REFUSAL_WAIT_FOR_CREDITS) {
        message = "Other requests have reserved the credits that are left.";
    }

    s->unreachable = action == SG_ON_REFUSAL_RETRY;

    sg_scrape_has_trouble(s, SG_TROUBLE_ELSEWHERE, code, message);
}


/*
 * Returns true if the target has blocked the scrape or failed.  With no status
 * of the target's, only a whole answer that looks like a success says so; any
 * other is the scraper's own failure.
 */
static bool
sg_scrape_judge_outcome(sg_scrape_t *s)
{
    char        message[64] = "The scraper could not get the page.";
    const char *outcome = sg_transfer_answer_header(&s->transfer,
                                                    SG_JOB_OUTCOME_HEADER);
    bool        blocked = strcmp(outcome, "blocked") == 0;

    if (!blocked && strcmp(outcome, "failed") != 0) {
        return false;
    }

    s->target_status = sg_scrape_number(s, SG_JOB_TARGET_STATUS_HEADER, 999);

    if (s->target_status) {
        (void) snprintf(message, sizeof(message),
                        "The target answered with status %u.",
                        s->target_status);

    } else if (s->transfer.status >= 300 || s->truncated) {
        return false;
    }

    s->retry_after = 1000
                     * sg_scrape_number(s, SG_JOB_RETRY_AFTER_HEADER,
                                        SG_MAX_RETRY_AFTER / 1000);

    sg_scrape_decide(s, SG_SCRAPE_TARGET_FAILED,
                     blocked ? "TARGET_BLOCKED" : "TARGET_FAILED", message);

    return true;
}


static void
sg_scrape_judge_answer(sg_scrape_t *s)
{
    char           code[32], message[64];
    sg_transfer_t *t = &s->transfer;

    s->verdict = SG_SCRAPE_ANSWERED;
    s->truncated = *sg_transfer_answer_header(t, "X-Response-Truncated");

    if (sg_scrape_judge_outcome(s)) {
        return;
    }

    if (t->status < 400) {
        s->type = sg_transfer_answer_header(t, "Content-Type");
        s->cost = sg_scrape_number(s, SG_JOB_COST_HEADER, INT64_MAX);
        return;
    }

    (void) snprintf(code, sizeof(code), "HTTP_%ld", t->status);
    (void) snprintf(message, sizeof(message),
                    "The scraper answered with status %ld.", t->status);

    if (t->status >= 500 || t->status == 408 || t->status == 429) {
        sg_scrape_has_trouble(s, sg_trouble_of_status(t->status), code,
                              message);

    } else {
        sg_scrape_decide(s, SG_SCRAPE_ANSWERED, code, message);
    }
}


static void
sg_scrape_judge_no_answer(sg_scrape_t *s)
{
    long           sent = 0;
    sg_transfer_t *t = &s->transfer;

    (void) curl_easy_getinfo(t->curl, CURLINFO_REQUEST_SIZE, &sent);

    if (t->result == CURLE_WRITE_ERROR) {
        sg_scrape_decide(s, SG_SCRAPE_ANSWERED, "TARGET_RESPONSE_TOO_LARGE",
                         "The answer is larger than a batch can take.");

    } else if (sent == 0 || t->result == CURLE_COULDNT_CONNECT) {
        s->unreachable = true;
        sg_scrape_has_trouble(s, SG_TROUBLE_ELSEWHERE, "GATE_UNAVAILABLE",
                              curl_easy_strerror(t->result));

    } else if (t->result == CURLE_OPERATION_TIMEDOUT) {
        sg_scrape_has_trouble(s, SG_TROUBLE_FAILED, "UPSTREAM_TIMEOUT",
                              sg_refusals[SG_UPSTREAM_TIMEOUT].message);

    } else {
        sg_scrape_has_trouble(s, SG_TROUBLE_BROKEN, "UPSTREAM_UNAVAILABLE",
                              "The answer broke off.");
    }
}


void
sg_scrape_judge(sg_scrape_t *s)
{
    json_t        *body;
    sg_transfer_t *t = &s->transfer;
    const char    *said = sg_transfer_answer_header(t, SG_JOB_STATUS_HEADER);

    s->retry_after = sg_transfer_retry_after(t, SG_MAX_RETRY_AFTER);

    if (strcmp(said, "PASSED") == 0) {
        sg_scrape_read_reply(s, false);
    }

    if (t->result != CURLE_OK) {
        sg_scrape_judge_no_answer(s);

    } else if (*said && strcmp(said, "PASSED") != 0) {
        body = json_loadb((char *) t->answer.tail.data, t->answer.tail.len, 0,
                          NULL);
        sg_scrape_judge_refusal(s, said, sg_task_text(body, "error.message"));
        json_decref(body);

    } else if (*said || t->status >= 500 || t->status == 408 || t->status == 413
               || t->status == 429)
    {
        /* Without the header, these statuses are nginx's own refusals. */
        sg_scrape_judge_answer(s);

    } else {
        sg_scrape_decide(s, SG_SCRAPE_STOPS_BATCH, "DATASET_INVALID",
                         "The dataset's route is not a gated one.");
    }

    if (s->code[0]) {
        sg_body_buffer_discard(&t->answer);
    }
}


void
sg_scrape_free(sg_scrape_t *s)
{
    sg_transfer_close(&s->transfer);
    sg_body_buffer_discard(&s->body);
    sg_buffer_free(&s->text);
    free(s);
}
