#include "runner/sg_item.h"

#include <time.h>

#include "core/limits/sg_refusal.h"
#include "jobs/sg_task.h"


#define SG_ATTEMPTS     3
#define SG_TICKET_LIFE  300 /* s */
#define SG_ITEM_TIMEOUT ((int64_t) 3600 * 1000)

static const sg_item_e sg_verdicts[] = {
    [SG_ON_REFUSAL_FINAL] = SG_ITEM_DONE,
    [SG_ON_REFUSAL_RETRY] = SG_ITEM_FAILED,
    [SG_ON_REFUSAL_WAIT] = SG_ITEM_WAITS,
    [SG_ON_REFUSAL_WAIT_FOR_CREDITS] = SG_ITEM_UNPAID,
    [SG_ON_REFUSAL_STOP_BATCH] = SG_ITEM_STOPS_BATCH,
};


static sg_item_e
sg_item_because(sg_item_t *item, sg_item_e verdict, const char *code,
                const char *message)
{
    json_t *whole = json_string(message);

    /* Cut or not UTF-8, it could not be stored. */

    (void) snprintf(item->code, sizeof(item->code), "%s", code);
    (void) snprintf(item->message, sizeof(item->message), "%s",
                    whole && strlen(message) < sizeof(item->message) && *message
                        ? message
                        : code);
    json_decref(whole);

    return verdict;
}


static sg_item_e
sg_item_refused(sg_item_t *item, sg_transfer_t *t, const char *code)
{
    json_t *body = json_loadb((char *) t->answer.data, t->answer.len, 0, NULL);
    sg_item_e verdict = sg_verdicts[sg_refusal_action(sg_cstr(code))];

    (void) sg_item_because(item, verdict, code,
                           sg_task_text(body, "error.message"));
    json_decref(body);

    return verdict;
}


static sg_item_e
sg_item_answered(sg_item_t *item, sg_transfer_t *t)
{
    sg_page_t page = { .status = t->status,
                       .body = t->answer.data,
                       .size = t->answer.len };

    if (t->status >= 400) {
        (void) snprintf(item->code, sizeof(item->code), "HTTP_%ld", t->status);
        (void) snprintf(item->message, sizeof(item->message),
                        "The scraper answered with status %ld.", t->status);

        return t->status >= 500 || t->status == 408 || t->status == 429
                   ? SG_ITEM_FAILED
                   : SG_ITEM_DONE;
    }

    page.truncated = *sg_transfer_said(t, "X-Response-Truncated");
    page.type = sg_cstr(sg_transfer_said(t, "Content-Type"));

    (void) sg_record_page(&item->outcome, item->spec, item->input, &page);

    return SG_ITEM_DONE;
}


static sg_item_e
sg_item_judge(sg_item_t *item, sg_transfer_t *t, CURLcode rc)
{
    long        sent = 0;
    const char *said = sg_transfer_said(t, SG_JOB_STATUS_HEADER);

    (void) curl_easy_getinfo(t->curl, CURLINFO_REQUEST_SIZE, &sent);

    if (rc == CURLE_WRITE_ERROR) {
        return sg_item_because(item, SG_ITEM_DONE, "TARGET_RESPONSE_TOO_LARGE",
                               "The answer is larger than a batch can take.");
    }

    if (rc != CURLE_OK) {
        return sent == 0 || rc == CURLE_COULDNT_CONNECT
                       || rc == CURLE_ABORTED_BY_CALLBACK
                   ? sg_item_because(item, SG_ITEM_WAITS, "GATE_UNAVAILABLE",
                                     curl_easy_strerror(rc))
                   : sg_item_because(item, SG_ITEM_FAILED,
                                     "UPSTREAM_UNAVAILABLE",
                                     "The answer broke off.");
    }

    /* Some refusals are nginx's own. */

    if (*said == '\0' && t->status < 500 && t->status != 408 && t->status != 413
        && t->status != 429)
    {
        return sg_item_because(item, SG_ITEM_STOPS_BATCH, "DATASET_INVALID",
                               "The dataset's route is not a gated one.");
    }

    return *said == '\0' || strcmp(said, "PASSED") == 0
               ? sg_item_answered(item, t)
               : sg_item_refused(item, t, said);
}


sg_item_e
sg_item_scrape(sg_item_t *item, sg_transfer_t *t, sg_goes_on_pt goes_on,
               void *data)
{
    char      ticket[SG_JOB_TICKET_SIZE];
    sg_item_e verdict;

    item->code[0] = '\0';
    item->ticket.expires = time(NULL) + SG_TICKET_LIFE;
    sg_job_ticket_write(&item->ticket, item->secret, ticket);

    sg_transfer_begin(t, item->url, SG_ITEM_TIMEOUT);
    sg_transfer_header(t, SG_JOB_TICKET_HEADER ": %s", ticket);
    sg_transfer_header(t, "Content-Type: application/json");
    sg_transfer_header(t, "Expect:");
    sg_transfer_set(t, CURLOPT_ACCEPT_ENCODING, "identity");
    sg_transfer_set(t, CURLOPT_POSTFIELDSIZE, (long) item->input.len);
    sg_transfer_set(t, CURLOPT_POSTFIELDS, item->input.data);

    verdict = sg_item_judge(item, t, sg_transfer_run(t, goes_on, data));

    if (verdict == SG_ITEM_FAILED && ++item->failures >= SG_ATTEMPTS) {
        verdict = SG_ITEM_DONE;
    }

    if (verdict == SG_ITEM_DONE && item->code[0]) {
        (void) sg_record_error(&item->outcome, item->input, item->code,
                               item->message);
    }

    return verdict;
}
