"""Keys with the fields of docs/keys.md, beside a released gate."""

from released import NEW, OLD

from harness.admin import Admin
from harness.keys import listed


def test_a_released_gate_takes_the_key_and_its_rotation_keeps_the_ceiling(start_build, redis):
    old, new = start_build(OLD, redis.url), start_build(NEW, redis.url)
    key = Admin(new).customer("shop", {"monthly_credits": 2, "manage": True})
    assert new.codes(3, key=key) == [200, 200, "CREDITS_EXHAUSTED"]
    assert old.get(key=key).code == 200

    rotated = Admin(old).post("/workspaces/shop/keys/k/rotate", {"id": "k2"}).json["key"]
    shown = listed(new, "shop")["k2"]
    assert (shown["created"], shown["credits"]["used"]) == (None, 2)
    assert new.get(key=rotated).code == "CREDITS_EXHAUSTED"
