#include "unit.h"

#include <errno.h>

#include "jobs/sg_deferred.h"
#include "jobs/sg_task.h"


#define TOTAL 50000


static size_t
saved_size(const sg_deferred_t *deferred, json_t *state)
{
    assert_true(sg_deferred_save(deferred, state));

    return strlen(sg_task_text(state, "deferred.inputs"));
}


TEST(deferred_inputs_come_back_with_their_attempts_in_a_bounded_text)
{
    static int8_t attempts[TOTAL];

    int64_t       next = -1;
    json_t       *saved = json_pack("{si}", "next", TOTAL);
    sg_deferred_t deferred = { 0 }, loaded;

    for (int i = 0; i < TOTAL; i++) {
        attempts[i] = (int8_t) (unit_random(4) - 1);

        if (attempts[i] >= 0) {
            assert_true(sg_deferred_add(&deferred, i, attempts[i]));
        }
    }

    assert_in_range(saved_size(&deferred, saved), 1, 17000);
    assert_true(sg_deferred_load(&loaded, saved, TOTAL));
    assert_int_equal(loaded.count, deferred.count);

    for (int i = 0; i < TOTAL; i++) {
        assert_int_equal(sg_deferred_attempts(&loaded, i), attempts[i]);

        if (attempts[i] >= 0) {
            next = sg_deferred_next(&loaded, next + 1);
            assert_int_equal(next, i);
        }

        sg_deferred_remove(&deferred, i);
    }

    assert_int_equal(saved_size(&deferred, saved), 0);
    assert_null(json_object_get(saved, "deferred"));

    sg_deferred_free(&deferred);
    sg_deferred_free(&loaded);
    json_decref(saved);
}


TEST(deferred_inputs_that_do_not_fit_their_batch_are_not_read)
{
    json_t       *saved = json_pack("{si}", "next", 25000);
    json_t       *field;
    sg_deferred_t deferred = { 0 };

    for (int i = 3; i < 25000; i++) {
        assert_true(sg_deferred_add(&deferred, i, 0));
    }

    assert_in_range(saved_size(&deferred, saved), 1, 64);
    field = json_object_get(saved, "deferred");

    for (int flaw = 0; flaw < 6; flaw++) {
        sg_deferred_free(&deferred);
        json_object_set_new(saved, "next", json_integer(25000 - (flaw == 1)));
        json_object_set_new(field, "version", json_integer(1 + (flaw == 2)));

        if (flaw == 5) {
            json_object_set_new(field, "inputs", json_string("AAAA"));
        }

        errno = 0;
        assert_int_equal(sg_deferred_load(&deferred, saved,
                                          flaw == 3   ? 24999
                                          : flaw == 4 ? 100
                                                      : TOTAL),
                         flaw == 0);
        assert_true(flaw == 0 || errno == EBADMSG);
    }

    sg_deferred_free(&deferred);
    json_decref(saved);
}
