#include "store/shared/sg_pace.h"

#include "store/sg_node.h"


/*
 * A target has up to three entries.  Those of its pace have the interval in
 * their names, so a new rate begins afresh.
 */
typedef enum {
    SG_BACKOFF = 1,
    SG_NEXT_PASS,
    SG_NEXT_START
} sg_pace_entry_e;

typedef struct {
    uint64_t until;
    uint64_t forget;
    unsigned strikes; /* 0: there is none */
    bool     probing;
} sg_backoff_t;


#define sg_paces (&sg_node.targets->paces)

#define sg_pace_name(want, entry)                                              \
    ((sg_name_t){ (want)->record->workspace_fingerprint,                       \
                  (want)->values.interval << 2 | (entry) })


static uint64_t
sg_pace_get(const sg_want_t *want, sg_pace_entry_e entry, uint64_t now)
{
    if (want->values.interval == 0) {
        return 0;
    }

    return sg_table_get(sg_paces, sg_pace_name(want, entry), now).count;
}


/* A full table drops the lowest count, which is the moment that comes first. */
static void
sg_pace_set(const sg_want_t *want, sg_pace_entry_e entry, uint64_t moment,
            uint64_t now)
{
    if (want->values.interval) {
        (void) sg_table_put(sg_paces, sg_pace_name(want, entry),
                            (sg_window_t){ moment, moment }, now);
    }
}


/* The count has "until", and in its lowest five bits the other two members. */
static sg_backoff_t
sg_backoff_find(uint64_t target, uint64_t now)
{
    sg_window_t entry = sg_table_get(sg_paces,
                                     (sg_name_t){ target, SG_BACKOFF }, now);

    return (sg_backoff_t){ .until = entry.count >> 5,
                           .forget = entry.expires,
                           .strikes = entry.count >> 1 & 0xf,
                           .probing = entry.count & 1 };
}


static sg_backoff_t
sg_backoff_get(const sg_want_t *want, uint64_t now)
{
    if (!want->values.backoff) {
        return (sg_backoff_t){ 0 };
    }

    return sg_backoff_find(want->record->workspace_fingerprint, now);
}


static void
sg_backoff_set(const sg_want_t *want, sg_backoff_t backoff, uint64_t now)
{
    sg_name_t name = { want->record->workspace_fingerprint, SG_BACKOFF };
    uint64_t  count = backoff.until << 5 | backoff.strikes << 1
                     | backoff.probing;

    (void) sg_table_put(sg_paces, name, (sg_window_t){ count, backoff.forget },
                        now);
}


uint64_t
sg_pace_backoff_until(uint64_t target, uint64_t now)
{
    sg_backoff_t backoff = sg_backoff_find(target, now);

    return backoff.until > now && !backoff.probing ? backoff.until : 0;
}


uint64_t
sg_pace_opens_at(const sg_want_t *want, uint64_t lead, uint64_t now)
{
    int64_t pass = (int64_t) sg_pace_get(want, SG_NEXT_PASS, now);
    int64_t start = (int64_t) sg_pace_get(want, SG_NEXT_START, now);
    int64_t until = (int64_t) sg_backoff_get(want, now).until;

    pass = ngx_max(pass, start - SG_PACE_SLACK) - (int64_t) lead;

    return ngx_max(pass, until);
}


uint64_t
sg_pace_closed_for(const sg_want_t *want, uint64_t now)
{
    uint64_t opens = sg_pace_opens_at(want, 0, now);

    /* A probe may end at any moment. */

    return opens > now && !sg_backoff_get(want, now).probing ? opens - now : 0;
}


void
sg_pace_pass(sg_want_t *want, uint64_t now)
{
    uint64_t     pass = sg_pace_get(want, SG_NEXT_PASS, now);
    sg_backoff_t backoff = sg_backoff_get(want, now);

    sg_pace_set(want, SG_NEXT_PASS, ngx_max(pass, now) + want->values.interval,
                now);

    if (backoff.strikes) {
        want->is_probe = backoff.probing = true;
        backoff.until = now + SG_PROBE_TIME;
        sg_backoff_set(want, backoff, now);
    }
}


uint64_t
sg_pace_next_start(const sg_want_t *want, uint64_t now)
{
    if (sg_backoff_get(want, now).strikes && !want->is_probe) {
        return SG_NEVER;
    }

    return sg_pace_get(want, SG_NEXT_START, now);
}


void
sg_pace_book(sg_want_t *want, uint64_t start, uint64_t now)
{
    want->start = start;
    sg_pace_set(want, SG_NEXT_START, start + want->values.duration, now);
}


/* A start is taken back only if no other has been booked after it. */
static void
sg_pace_undo(const sg_want_t *want, uint64_t now)
{
    uint64_t pass = sg_pace_get(want, SG_NEXT_PASS, now);
    uint64_t next = sg_pace_get(want, SG_NEXT_START, now);

    if (pass) {
        sg_pace_set(want, SG_NEXT_PASS, pass - want->values.interval, now);
    }

    if (want->start && next == want->start + want->values.duration) {
        sg_pace_set(want, SG_NEXT_START, want->start, now);
    }
}


static void
sg_backoff_begin(sg_backoff_t *backoff, uint64_t retry_after, uint64_t now)
{
    uint64_t pause = retry_after;

    backoff->strikes = ngx_min(backoff->strikes + 1, SG_MAX_STRIKES);

    if (pause == 0) {
        pause = (uint64_t) SG_FIRST_BACKOFF << (backoff->strikes - 1);
    }

    backoff->until = now + ngx_min(pause, SG_MAX_BACKOFF);
    backoff->probing = false;
}


void
sg_pace_note(sg_want_t *want, uint64_t retry_after, uint64_t now)
{
    sg_backoff_t backoff = sg_backoff_get(want, now);
    bool         was_probe = want->is_probe && backoff.probing;

    want->is_probe = false;

    if (want->result == SG_TARGET_UNUSED) {
        sg_pace_undo(want, now);
    }

    if (want->result == SG_TARGET_THROTTLED && want->values.backoff) {

        /* A scrape that was in flight when a backoff began is no strike. */

        if (was_probe || backoff.strikes == 0) {
            sg_backoff_begin(&backoff, retry_after, now);

        } else if (!backoff.probing) {
            backoff.until = ngx_max(backoff.until, now + retry_after);
        }

        backoff.forget = backoff.until + SG_MAX_BACKOFF;

    } else if (!was_probe) {
        return;

    } else if (want->result == SG_TARGET_ANSWERED) {
        backoff.forget = 0;

    } else {
        backoff.until = now;
        backoff.probing = false;
    }

    sg_backoff_set(want, backoff, now);
}
