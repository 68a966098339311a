#include "runner/task/sg_gate_call.h"

#include <stdlib.h>

#include "jobs/sg_task.h"
#include "runner/task/sg_runner_state.h"


/* Far more than the most tasks that one claim gives, with the largest state. */
#define SG_MAX_GATE_ANSWER ((size_t) 32 * 1024 * 1024)


static void
sg_gate_call_ended(void *data)
{
    sg_gate_call_t *call = data;
    sg_transfer_t  *t = call->transfer;

    call->result = t->result;
    call->status = t->result == CURLE_OK ? t->status : 0;
    call->answer = json_loadb((char *) t->answer.tail.data, t->answer.tail.len,
                              0, NULL);

    sg_transfer_close(t);
    free(t);

    call->transfer = NULL;
    call->done(call->data);
}


void
sg_gate_call(sg_gate_call_t *call, const char *method, const char *path,
             json_t *body, int64_t timeout, sg_handler_pt done, void *data)
{
    char          *text = json_dumps(body, JSON_COMPACT);
    sg_buffer_t    url = { 0 };
    sg_transfer_t *t = sg_new(sg_transfer_t);

    sg_gate_call_free(call);
    *call = (sg_gate_call_t){ .transfer = t, .done = done, .data = data };

    sg_buffer_add(&url, sg_str(sg_runner.gate.url, sg_runner.gate.url_len));
    sg_buffer_put(&url, "/");
    sg_buffer_add(&url, sg_str(path, strlen(path) + 1));

    sg_transfer_open(t, sg_allocated(url.failed ? NULL : url.data), timeout);
    t->max_answer = SG_MAX_GATE_ANSWER;
    sg_transfer_keep_apart(t);

    sg_transfer_header(t, "%s", sg_runner.gate.authorization);
    sg_transfer_header(t, "Content-Type: application/json");
    sg_transfer_header(t, "Expect:");
    sg_transfer_set(t, CURLOPT_COPYPOSTFIELDS, text ? text : "");
    sg_transfer_set(t, CURLOPT_CUSTOMREQUEST, method);
    sg_transfer_start(t, sg_gate_call_ended, call);

    sg_buffer_free(&url);
    free(text);
    json_decref(body);
}


const char *
sg_gate_call_error(const sg_gate_call_t *call)
{
    static char text[SG_PATH_SIZE];

    const char *message = sg_task_text(call->answer, "error.message");

    if (*message) {
        return message;
    }

    if (call->status == 0) {
        (void) snprintf(text, sizeof(text), "%s: %s", sg_runner.gate.url,
                        curl_easy_strerror(call->result));

    } else {
        (void) snprintf(text, sizeof(text),
                        "%s gave status %ld, and no answer of the admin API",
                        sg_runner.gate.url, call->status);
    }

    return text;
}


void
sg_gate_call_free(sg_gate_call_t *call)
{
    json_decref(call->answer);
    call->answer = NULL;
}
