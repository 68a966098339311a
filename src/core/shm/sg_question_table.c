#include "core/shm/sg_question_table.h"


sg_question_t *
sg_question_ask(sg_question_table_t *table, const sg_caller_id_t *caller,
                uint64_t expires, uint64_t now)
{
    sg_question_t *q;

    for (q = table->question; q < table->question + SG_QUESTIONS_MAX; q++) {
        if (q->expires > now) {
            continue;
        }

        *q = (sg_question_t){ .serial = ++table->serial,
                              .expires = expires,
                              .caller = *caller };

        if (expires > table->busy_until) {
            table->busy_until = expires;
        }

        return q;
    }

    return NULL;
}


sg_question_t *
sg_question_take(sg_question_table_t *table, uint64_t now)
{
    sg_question_t *q;

    for (q = table->question; q < table->question + SG_QUESTIONS_MAX; q++) {
        if (q->expires > now && q->state == SG_QUESTION_ASKED) {
            q->state = SG_QUESTION_TAKEN;
            return q;
        }
    }

    return NULL;
}
