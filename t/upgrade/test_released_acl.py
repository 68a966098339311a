"""The permissions that the released docs/redis.md gives are enough for today's build."""

from released import NEW, OLD, find

from harness.redis_groups import Cluster, Sentinel, raw

[ACL] = find("docs/redis.md", r"^ACL SETUSER[^`]*")
[(FOR_CLUSTER, FOR_SENTINELS)] = find(
    "docs/redis.md", r"^`(\+.*?)`, and a user of sentinels `(.*?)`"
)


def login(server):
    return f"redis://gate:PASSWORD@127.0.0.1:{server.port}"


def test_the_tour_makes_the_released_build_use_every_permission(tour, redis):
    """Otherwise the tests below would leave out a feature."""
    raw(redis, *ACL.split())

    tour(OLD, f"{login(redis)}/1")

    used = {
        name.removeprefix("cmdstat_").split("|")[0] for name in redis.client.info("commandstats")
    }
    assert {word[1:] for word in ACL.split() if word[0] == "+"} - used == set()


def test_one_redis(tour, redis):
    raw(redis, *ACL.split())

    tour(NEW, f"{login(redis)}/1")

    assert raw(redis, "ACL", "LOG") == []
    assert redis.client.info("keyspace").keys() == {"db1"}


def test_a_cluster(tour, running, directories):
    cluster = running(Cluster(next(directories)))
    for shard in cluster.shards:
        raw(shard, *ACL.split(), *FOR_CLUSTER.split())

    tour(NEW, f"{login(cluster.shards[0])} cluster")

    assert [raw(shard, "ACL", "LOG") for shard in cluster.shards] == [[]] * 3


def test_sentinels(start_build, redis, running, directories):
    raw(redis, *ACL.split())
    sentinel = running(Sentinel(next(directories), redis))
    raw(sentinel, "ACL", "SETUSER", "gate", "on", ">PASSWORD", *FOR_SENTINELS.split())

    gate = start_build(NEW, f"{login(sentinel)} sentinel=main")

    assert gate.get().headers["x-credits-remaining"] == "999"
    assert [raw(server, "ACL", "LOG") for server in (redis, sentinel)] == [[], []]
    gate.stop()
