// BullMQ. The first argument says which part to play.
import assert from "node:assert/strict";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { FlowProducer, Queue, QueueEvents, Worker } from "bullmq";

const connection = { host: "127.0.0.1", port: Number(process.env.RINGTIDE_PORT) };
const numbers = Array.from({ length: 20 }, (_, number) => number);

const jobs = {
  square: (job) => job.data.number ** 2,
  now: () => Date.now(),
  flaky(job) {
    if (job.attemptsMade === 0) throw new Error("the first attempt fails");
    return "second attempt";
  },
  total: async (job) => Object.values(await job.getChildrenValues()).reduce((a, b) => a + b),
};

const parts = {
  worker() {
    // A job whose reply was lost with the server comes back when its lock has run out.
    const options = { connection, concurrency: 4, lockDuration: 3000, stalledInterval: 1000 };
    const worker = new Worker("jobs", async (job) => jobs[job.name](job), options);
    worker.on("error", (error) => console.error(error.message));
    return new Promise(() => {});
  },

  async work() {
    const queue = new Queue("jobs", { connection });
    const events = new QueueEvents("jobs", { connection, lastEventId: "0" });
    const resultOf = (job) => job.waitUntilFinished(events, 90_000);
    const add = (number) => queue.add("square", { number }, { priority: number % 3 });
    const squares = await Promise.all(numbers.map(add));
    assert.deepEqual(await Promise.all(squares.map(resultOf)), numbers.map((n) => n * n));

    const sentAt = Date.now();
    const delayed = await queue.add("now", {}, { delay: 1000 });
    const retried = await queue.add("flaky", {}, { attempts: 2, backoff: 100 });
    const child = (number) => ({ name: "square", queueName: "jobs", data: { number } });
    const flow = { name: "total", queueName: "jobs", children: [2, 3].map(child) };
    assert.equal(await resultOf((await new FlowProducer({ connection }).add(flow)).job), 13);
    assert.equal(await resultOf(retried), "second attempt");
    assert.ok((await resultOf(delayed)) >= sentAt + 1000);
    assert.deepEqual(await queue.getJobCounts("completed", "failed"), { completed: 25, failed: 0 });
    await queue.obliterate();
    assert.equal(await queue.getCompletedCount(), 0);
  },

  // Prints each job that the server has accepted, until it is gone.
  async offer() {
    const queue = new Queue("jobs", { connection: { ...connection, retryStrategy: () => null } });
    queue.on("error", () => {});
    for (let number = 0; ; number++) {
      const job = await queue.add("square", { number }).catch(() => null);
      if (!job) return;
      console.log(job.id, number);
    }
  },

  async collect() {
    const queue = new Queue("jobs", { connection });
    for (const line of (await text(process.stdin)).trim().split("\n")) {
      const [id, number] = line.split(" ");
      assert.ok(await queue.getJob(id), `job ${id} is lost`);
      while ((await queue.getJobState(id)) !== "completed") await sleep(20);
      assert.equal((await queue.getJob(id)).returnvalue, number ** 2);
    }
  },
};

await parts[process.argv[2]]();
process.exit(0);
