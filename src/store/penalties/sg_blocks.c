#include "store/penalties/sg_blocks.h"

#include "nginx_hooks/sg_debug.h"
#include "store/sg_layout.h"
#include "store/sg_node.h"

#include <sg_scripts.h>


#define SG_FEED_PAGE       500
#define SG_BLOCK_KEYS      "blocks blocks:changes"
#define SG_BLOCK_NAME_SIZE (sizeof("lockout ") + SG_NETWORK_TEXT_SIZE)

/*
 * Added to a name, so that a count of offences never shares one with a window.
 */
#define SG_OFFENCES(kind) ((uint64_t) (kind) << 56)


static const char *const sg_block_kinds[] = {
    [SG_BLOCK_LOCKOUT] = "lockout",
    [SG_BLOCK_BAN] = "ban",
};

static sg_script_t sg_feed_script = { SG_SCRIPT_BLOCK_CHANGES };

static sg_script_t sg_blocks_script = { SG_SCRIPT_BLOCKS };

static struct {
    sg_redis_call_t call;
    bool            busy;
    uint64_t        cursor;
    uint64_t        changes;
} sg_feed;


const sg_penalty_t *
sg_blocks_penalty(sg_block_e kind)
{
    return kind == SG_BLOCK_BAN ? &sg_node.conf->ban : &sg_node.conf->lockout;
}


uint64_t
sg_blocks_left(sg_block_e kind, sg_network_t network, uint64_t now)
{
    sg_window_t block;

    if (sg_node.zone->blocks_until <= now) {
        return 0;
    }

    block = sg_table_get(&sg_node.zone->blocks, (sg_name_t){ network, kind },
                         now);

    return block.expires ? block.expires - now : 0;
}


void
sg_blocks_set(sg_block_e kind, sg_network_t network, uint64_t left,
              uint64_t now)
{
    uint64_t   known = sg_blocks_left(kind, network, now);
    sg_zone_t *zone = sg_node.zone;

    /*
     * Redis reports the time left, so a reply that was slow makes the same
     * block seem to end later.  Keep the end that clients have been told
     * already.
     */

    if (sg_node.redis && known && left > known
        && left - known <= sg_node.conf->redis->timeout)
    {
        return;
    }

    sg_debug(ngx_cycle->log, "%s of an address: %s, %uL ms left",
             sg_block_kinds[kind], left ? "set" : "over", left);

    zone->blocks_until = ngx_max(zone->blocks_until, now + left);

    /*
     * A full table drops the lowest count first.  With the kind as the count, a
     * flood of lockouts cannot push out a ban.
     */

    (void) sg_table_put(&zone->blocks, (sg_name_t){ network, kind },
                        (sg_window_t){ kind, now + left }, now);
}


uint64_t
sg_blocks_offend(sg_block_e kind, sg_network_t network, uint64_t now)
{
    const sg_penalty_t *penalty = sg_blocks_penalty(kind);

    uint64_t    left = 0;
    sg_name_t   name = { network, SG_OFFENCES(kind) + penalty->rate.length };
    sg_rates_t  rates = { 1, { penalty->rate } };
    sg_window_t window;

    window = sg_table_get(&sg_node.zone->addresses, name, now);

    (void) sg_windows_charge(&window, &rates, now);

    if (window.count >= penalty->rate.count) {
        left = penalty->duration ? penalty->duration : window.expires - now;
        sg_blocks_set(kind, network, left, now);
        window.expires = 0;
    }

    (void) sg_table_put(&sg_node.zone->addresses, name, window, now);

    return left;
}


static sg_name_t
sg_noted_key_name(sg_network_t network, const sg_digest_t *key)
{
    sg_name_t name = { .who = network };

    ngx_memcpy(&name.what, key->byte, sizeof(name.what));

    return name;
}


/* With a count of 0, a note is the first thing that a full table drops. */
void
sg_blocks_note_key(sg_network_t network, const sg_digest_t *key)
{
    uint64_t    now = sg_zone_lock_now(sg_node.zone);
    sg_window_t note = { 0, now + sg_node.conf->lockout.rate.length };

    (void) sg_table_put(&sg_node.zone->addresses,
                        sg_noted_key_name(network, key), note, now);
    sg_zone_unlock(sg_node.zone);
}


bool
sg_blocks_key_is_noted(sg_network_t network, const sg_digest_t *key)
{
    uint64_t    now = sg_zone_lock_now(sg_node.zone);
    sg_window_t note = sg_table_get(&sg_node.zone->addresses,
                                    sg_noted_key_name(network, key), now);

    sg_zone_unlock(sg_node.zone);

    return note.expires != 0;
}


static void
sg_blocks_add_feed_keys(sg_command_t *cmd)
{
    sg_layout_plain_key(cmd, SG_ADDRESS_TAG, "blocks");
    sg_layout_plain_key(cmd, SG_ADDRESS_TAG, "blocks:changes");
}


void
sg_blocks_add_keys(sg_command_t *cmd)
{
    sg_layout_plain_key(cmd, SG_ADDRESS_TAG, "budgets");
    sg_layout_plain_key(cmd, SG_ADDRESS_TAG, "budgets:ends");
    sg_blocks_add_feed_keys(cmd);
}


static sg_str_t
sg_block_name(sg_block_e kind, sg_network_t network,
              u_char buf[SG_BLOCK_NAME_SIZE])
{
    char     address[SG_NETWORK_TEXT_SIZE];
    sg_str_t text = sg_network_text(network, address);

    return sg_str(buf,
                  ngx_sprintf(buf, "%s %V", sg_block_kinds[kind], &text) - buf);
}


void
sg_blocks_add_name(sg_command_t *cmd, sg_block_e kind, sg_network_t network)
{
    u_char   buf[SG_BLOCK_NAME_SIZE];
    sg_str_t name = sg_block_name(kind, network, buf);

    sg_command_printf(cmd, "%V", &name);
}


ngx_int_t
sg_blocks_list(sg_store_call_t *call, uint64_t cursor, size_t limit)
{
    u_char      buf[SG_BLOCK_NAME_SIZE];
    json_t     *result;
    uint64_t    now;
    sg_entry_t *entry;
    sg_table_t *table = &sg_node.zone->blocks;

    if (sg_node.redis) {
        return sg_store_call_send(
            call, &sg_blocks_script, SG_ADDRESS_TAG, SG_BLOCK_KEYS,
            json_pack("[sII]", "list", (json_int_t) cursor,
                      (json_int_t) limit));
    }

    result = json_array();
    now = sg_zone_lock_now(sg_node.zone);

    for (; cursor < sg_table_size(table) && limit; cursor++) {
        entry = &table->entries[cursor];

        if (entry->window.expires > now) {
            sg_result_add(result,
                          sg_block_name(entry->name.what, entry->name.who, buf),
                          entry->window.expires - now);
            limit--;
        }
    }

    sg_zone_unlock(sg_node.zone);

    (void) json_array_insert_new(
        result, 0,
        json_integer(cursor < sg_table_size(table) ? (json_int_t) cursor : 0));

    return sg_store_call_finish(call, result);
}


ngx_int_t
sg_blocks_change(sg_store_call_t *call, sg_network_t network, uint64_t left)
{
    u_char   buf[2][SG_BLOCK_NAME_SIZE];
    sg_str_t ban = sg_block_name(SG_BLOCK_BAN, network, buf[0]);
    sg_str_t lockout = sg_block_name(SG_BLOCK_LOCKOUT, network, buf[1]);

    if (sg_node.redis == NULL) {
        return sg_store_call_finish(call, json_pack("[i]", 0));
    }

    /* With a duration, the format leaves out the lockout: only a ban is set. */

    return sg_store_call_send(
        call, &sg_blocks_script, SG_ADDRESS_TAG, SG_BLOCK_KEYS,
        json_pack(left ? "[sIs%]" : "[sIs%s%]", "set", (json_int_t) left,
                  sg_packed(ban), sg_packed(lockout)));
}


size_t
sg_blocks_change_locally(sg_network_t network, uint64_t left)
{
    size_t     n = 0;
    uint64_t   now = sg_zone_lock_now(sg_node.zone);
    sg_block_e kind;

    sg_node.zone->blocks_changes++;

    for (kind = left ? SG_BLOCK_BAN : SG_BLOCK_LOCKOUT; kind <= SG_BLOCK_BAN;
         kind++)
    {
        n += sg_blocks_left(kind, network, now) != 0;
        sg_blocks_set(kind, network, left, now);
    }

    sg_zone_unlock(sg_node.zone);

    return n;
}


/*
 * A reply of the feed may be older than what another worker has applied since
 * it was asked for: a later page, or a change by the admin API.  It would then
 * bring back a lifted block, so it is dropped, and the next poll asks again.  A
 * superseded worker drops every reply, and leaves the feed to the new workers.
 */
static bool
sg_feed_is_current(void)
{
    return sg_node.zone->blocks_cursor == sg_feed.cursor
           && sg_node.zone->blocks_changes == sg_feed.changes
           && !sg_node_is_superseded();
}


/*
 * Applies one change of the feed.  A kind that this release does not know is
 * ignored.
 */
static void
sg_blocks_learn(const redisReply *name, const redisReply *left)
{
    size_t    kind;
    uint64_t  now;
    sg_str_t  text, word;
    sg_cidr_t cidr;

    if (name->type != REDIS_REPLY_STRING || left->type != REDIS_REPLY_INTEGER) {
        return;
    }

    /* Ignore a block that may have ended while the reply was on its way. */

    if (left->integer && sg_feed.call.started + left->integer <= sg_now() + 1) {
        return;
    }

    text = sg_str(name->str, name->len);
    word = sg_str_cut(&text, ' ');

    for (kind = SG_BLOCK_LOCKOUT; kind < sg_countof(sg_block_kinds); kind++) {
        if (sg_str_eq(word, sg_cstr(sg_block_kinds[kind]))
            && sg_cidr_parse(text, &cidr) == NULL)
        {
            now = sg_zone_lock_now(sg_node.zone);

            if (sg_feed_is_current()) {
                sg_blocks_set(kind, sg_network_of(&cidr.address), left->integer,
                              now);
            }

            sg_zone_unlock(sg_node.zone);
        }
    }
}


static bool
sg_feed_encode(sg_redis_call_t *call, sg_command_t *cmd)
{
    sg_feed.cursor = sg_node.zone->blocks_cursor;
    sg_feed.changes = sg_node.zone->blocks_changes;

    sg_blocks_add_feed_keys(cmd);
    sg_command_number(cmd, sg_feed.cursor);
    sg_command_number(cmd, SG_FEED_PAGE);

    return true;
}


static void
sg_feed_done(sg_redis_call_t *call, redisReply *reply)
{
    size_t i;

    sg_feed.busy = false;

    if (!sg_reply_has_integers(reply, 1) || !sg_feed_is_current()) {
        return;
    }

    for (i = 1; i + 1 < reply->elements; i += 2) {
        sg_blocks_learn(reply->element[i], reply->element[i + 1]);
    }

    sg_zone_lock(sg_node.zone);

    if (sg_feed_is_current()) {
        sg_node.zone->blocks_cursor = reply->element[0]->integer;
    }

    sg_zone_unlock(sg_node.zone);

    if (reply->elements / 2 == SG_FEED_PAGE) {
        sg_blocks_poll();
    }
}


void
sg_blocks_poll(void)
{
    if (sg_feed.busy) {
        return;
    }

    sg_feed.call = (sg_redis_call_t){ .script = &sg_feed_script,
                                      .encode = sg_feed_encode,
                                      .done = sg_feed_done };

    sg_feed.busy = sg_redis_submit(sg_node.redis, SG_ADDRESS_TAG,
                                   &sg_feed.call);
}


void
sg_blocks_reread(void)
{
    sg_zone_lock(sg_node.zone);

    if (!sg_node_is_superseded()) {
        sg_node.zone->blocks_cursor = 0;
    }

    sg_zone_unlock(sg_node.zone);

    sg_blocks_poll();
}
