const assert = require("node:assert/strict");
const { Queue, QueueEvents, Worker } = require("bullmq");
const { Redis } = require("ioredis");
const { address, run } = require("./harness.cjs");

run(async () => {
  const options = { connection: address };
  const cache = new Redis(address);
  const queue = new Queue("labels", options);
  const events = new QueueEvents("labels", options);
  const label = async (job) => {
    if (job.attemptsMade === 0) throw new Error("the first attempt fails, to be retried");
    return cache.get(`product:${job.data.product}`);
  };
  const worker = new Worker("labels", label, options);
  await events.waitUntilReady();

  const job = await queue.add("label", { product: 1 }, { attempts: 2, backoff: 50 });
  assert.equal(await job.waitUntilFinished(events), "kettle");
  assert.equal(await queue.getCompletedCount(), 1);

  await Promise.all([worker.close(), events.close(), queue.close(), cache.quit()]);
});
