const assert = require("node:assert/strict");
const { once } = require("node:events");
const { Cluster, Redis } = require("ioredis");
const { address, isCluster, run } = require("./harness.cjs");

const connect = () => (isCluster ? new Cluster([address]) : new Redis(address));
const values = (results) => results.map(([error, value]) => error ?? value);

run(async () => {
  const client = connect();
  assert.equal(await client.get("product:1"), "kettle");

  const pipeline = client.pipeline().incrby("a", 1).incrby("b", 2).incrby("a", 3);
  assert.deepEqual(values(await pipeline.exec()), [1, 2, 4]);

  await client.watch("a");
  assert.deepEqual(values(await client.multi().incr("a").get("a").exec()), [5, "5"]);

  const subscriber = connect();
  await subscriber.subscribe("news");
  const message = once(subscriber, "message");
  assert.equal(await client.publish("news", "hello"), 1);
  assert.deepEqual(await message, ["news", "hello"]);

  await Promise.all([client.quit(), subscriber.quit()]);
});
