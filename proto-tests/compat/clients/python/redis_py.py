"""redis-py, as `Redis` or as `RedisCluster`."""

from redis import Redis, RedisCluster

from harness import IS_CLUSTER, PATIENCE_SECONDS, URL


def main() -> None:
    client = RedisCluster.from_url(URL) if IS_CLUSTER else Redis.from_url(URL)
    assert client.get("product:1") == b"kettle"

    pipeline = client.pipeline(transaction=False)
    for key, amount in [("a", 1), ("b", 2), ("a", 3)]:
        pipeline.incrby(key, amount)
    assert pipeline.execute() == [1, 2, 4]

    with client.pipeline(transaction=True) as transaction:
        transaction.watch("a")
        value = int(transaction.get("a"))
        transaction.multi()
        transaction.incrby("a", value)
        transaction.get("a")
        assert transaction.execute() == [8, b"8"]

    subscriber = client.pubsub()
    subscriber.subscribe("news")
    assert subscriber.get_message(timeout=PATIENCE_SECONDS)["type"] == "subscribe"
    assert client.publish("news", "hello") == 1
    assert subscriber.get_message(timeout=PATIENCE_SECONDS)["data"] == b"hello"


if __name__ == "__main__":
    main()
