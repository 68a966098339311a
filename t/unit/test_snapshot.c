#include "unit.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "jobs/sg_snapshot.h"


/* A batch in a spool of its own, with a results file for each text. */
static json_t *
make_batch(sg_str_t *files, size_t count)
{
    int        fd;
    char       dir[] = "/tmp/sg-snapshot-XXXXXX";
    json_t    *batch, *segments = json_array();
    sg_spool_t spool;

    assert_non_null(mkdtemp(dir));
    batch = json_pack("{ss s{ss} s{so}}", "id", "s", "spec", "spool", dir,
                      "state", "segments", segments);
    sg_spool_init(&spool, batch);
    assert_true(sg_spool_create(&spool));

    for (size_t i = 0; i < count; i++) {
        fd = sg_spool_open(&spool, (int64_t) i, O_WRONLY | O_CREAT);
        assert_true(sg_spool_write(fd, files[i]));
        assert_true(sg_spool_write(fd, sg_literal("r{\"not\":\"valid\"}\n")));
        close(fd);
        json_array_append_new(segments,
                              json_pack("[ii]", (int) i, (int) files[i].len));
    }

    return batch;
}


static void
remove_batch(json_t *batch)
{
    sg_spool_t spool;

    sg_spool_init(&spool, batch);
    assert_true(sg_spool_remove(&spool));

    for (int i = 0; i < 2; i++) {
        *strrchr(spool.dir, '/') = '\0';
        assert_int_equal(rmdir(spool.dir), 0);
    }

    json_decref(batch);
}


static sg_snapshot_e
prepare(sg_snapshot_t *s, json_t *batch, const char *format)
{
    json_t *options = json_pack("{ss}", "format", format);

    assert_true(sg_snapshot_open(s, batch, options, UINT64_MAX));
    json_decref(options);

    while (sg_snapshot_prepare(s)) {
        /* void */
    }

    return s->state;
}


/* Compares the snapshot with "expected", which it frees. */
static void
check_snapshot(json_t *batch, const char *format, sg_buffer_t *expected)
{
    uint8_t       buf[5000];
    ssize_t       len;
    sg_buffer_t   file = { 0 };
    sg_snapshot_t s = { 0 };

    assert_int_equal(prepare(&s, batch, format), SG_SNAPSHOT_READY);

    while ((len = sg_snapshot_read(&s, buf, 1 + unit_random(sizeof(buf)))) > 0)
    {
        sg_buffer_add(&file, sg_str(buf, len));
    }

    assert_int_equal(len, 0);
    assert_int_equal(s.size, expected->len);
    assert_true(sg_str_eq(sg_view(file), sg_view(*expected)));
    assert_true(s.text.size < (size_t) 5 * SG_MAX_VIEW);

    sg_snapshot_close(&s);
    sg_buffer_free(&file);
    sg_buffer_free(expected);
}


/* Appends the same random text as JSON has it, and as CSV has it. */
static void
add_text(size_t parts, sg_buffer_t *json, sg_buffer_t *csv)
{
    static const char *const forms[][2] = {
        { "a", "a" },
        { "\\\"", "\"\"" },
        { "\\\\", "\\" },
        { "\\n", "\n" },
        { "\\u00e9", "\u00e9" },
        { "\\u20AC", "\u20ac" },
        { "\u20ac", "\u20ac" },
        { "\\ud83d\\ude00", "\U0001f600" },
        { "},:[", "},:[" },
        { "\\/", "/" },
    };

    while (parts--) {
        const char *const *form = forms[unit_random(sg_countof(forms))];

        sg_buffer_put(json, form[0]);
        sg_buffer_put(csv, form[1]);
    }
}


TEST(a_snapshot_renders_records_of_any_size_in_pieces)
{
    json_t     *batch;
    sg_buffer_t files[2] = { 0 }, json = { 0 }, lines = { 0 }, csv = { 0 };

    sg_buffer_put(&csv, "n,page\r\n");

    for (int i = 0; i < 60; i++) {
        sg_buffer_t record = { 0 };

        sg_buffer_put(&record, i % 2 ? "{" : "{\"n\":[1,\"]\"],");
        sg_buffer_put(&csv, i % 2 ? ",\"" : "\"[1,\"\"]\"\"]\",\"");
        sg_buffer_put(&record, "\"page\":\"");
        add_text(unit_random(i % 10 ? 2000 : 100000), &record, &csv);
        sg_buffer_put(&record, ";\"}");
        sg_buffer_put(&csv, ";\"\r\n");

        sg_buffer_put(&files[i / 30], "e{\"error\":1}\nr");
        sg_buffer_add(&files[i / 30], sg_view(record));
        sg_buffer_put(&files[i / 30], "\n");
        sg_buffer_put(&json, i ? ",\n" : "[\n");
        sg_buffer_add(&json, sg_view(record));
        sg_buffer_add(&lines, sg_view(record));
        sg_buffer_put(&lines, "\n");
        sg_buffer_free(&record);
    }

    sg_buffer_put(&json, "\n]\n");
    batch = make_batch(
        (sg_str_t[]){ sg_view(files[0]), sg_literal(""), sg_view(files[1]) },
        3);

    check_snapshot(batch, "json", &json);
    check_snapshot(batch, "ndjson", &lines);
    check_snapshot(batch, "csv", &csv);

    remove_batch(batch);
    sg_buffer_free(&files[0]);
    sg_buffer_free(&files[1]);
}


TEST(the_end_of_a_long_cell_decides_how_it_begins)
{
    /* After many spaces: the end in JSON, and the start and the end in CSV. */
    static const char *const cases[][3] = {
        { "x", "", "x" },
        { "\\u003d1", "'", "=1" },
        { "x\\u002c", "\"", "x,\"" },
        { "x\\n\\ud83d", "", "x\\n\\ud83d" },
        { "x\\n\\ude00y", "", "x\\n\\ude00y" },
    };

    for (size_t i = 0; i < sg_countof(cases); i++) {
        json_t     *batch;
        sg_buffer_t file = { 0 }, csv = { 0 };

        sg_buffer_put(&file, "r{\"a\":\"");
        sg_buffer_put(&csv, "a\r\n");
        sg_buffer_put(&csv, cases[i][1]);

        for (int n = 0; n < 3 * SG_MAX_VIEW; n++) {
            sg_buffer_put(&file, " ");
            sg_buffer_put(&csv, " ");
        }

        sg_buffer_put(&file, cases[i][0]);
        sg_buffer_put(&file, "\"}\n");
        sg_buffer_put(&csv, cases[i][2]);
        sg_buffer_put(&csv, "\r\n");

        batch = make_batch(&sg_view(file), 1);
        check_snapshot(batch, "csv", &csv);
        remove_batch(batch);
        sg_buffer_free(&file);
    }
}


TEST(a_damaged_line_makes_a_snapshot_unreadable)
{
    sg_str_t damaged[] = { sg_literal("r{\"a\":1}"), sg_literal("r{\n}\n"),
                           sg_literal("\n{}\n"), sg_literal("rubbish\n") };

    for (size_t i = 0; i < sg_countof(damaged); i++) {
        sg_snapshot_t s = { 0 };
        json_t       *batch = make_batch(
                  (sg_str_t[]){ damaged[i], sg_literal("r{}\n") }, 2);

        assert_int_equal(prepare(&s, batch, "json"), SG_SNAPSHOT_UNREADABLE);
        assert_int_equal(s.err, EIO);

        sg_snapshot_close(&s);
        remove_batch(batch);
    }
}
