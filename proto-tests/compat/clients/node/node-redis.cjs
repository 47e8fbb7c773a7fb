const assert = require("node:assert/strict");
const { EventEmitter, once } = require("node:events");
const { createClient, createCluster } = require("redis");
const { address, isCluster, run } = require("./harness.cjs");

async function connect() {
  const node = { socket: address };
  const client = isCluster ? createCluster({ rootNodes: [node] }) : createClient(node);
  await client.connect();
  return client;
}

run(async () => {
  const client = await connect();
  assert.equal(await client.get("product:1"), "kettle");

  // Commands made in one tick go out as a pipeline.
  const pipeline = [client.incrBy("a", 1), client.incrBy("b", 2), client.incrBy("a", 3)];
  assert.deepEqual(await Promise.all(pipeline), [1, 2, 4]);

  assert.deepEqual(await client.multi().incr("a").get("a").exec(), [5, "5"]);

  const subscriber = await connect();
  const inbox = new EventEmitter();
  const message = once(inbox, "message");
  await subscriber.subscribe("news", (text) => inbox.emit("message", text));
  assert.equal(await client.publish("news", "hello"), 1);
  assert.deepEqual(await message, ["hello"]);

  await Promise.all([client.close(), subscriber.close()]);
});
