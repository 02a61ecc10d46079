// bee-queue. The first argument says whether this is the worker.
import assert from "node:assert/strict";
import { once } from "node:events";
import Queue from "bee-queue";

const redis = { host: "127.0.0.1", port: Number(process.env.RINGTIDE_PORT) };
const isWorker = process.argv[2] === "worker";
const queue = new Queue("jobs", { redis, isWorker, activateDelayedJobs: isWorker });

if (isWorker) {
  let attempts = 0;
  queue.process(4, async ({ data }) => {
    if (data.kind === "square") return data.number ** 2;
    if (data.kind === "now") return Date.now();
    if (++attempts === 1) throw new Error("the first attempt fails");
    return "second attempt";
  });
} else {
  await queue.ready();
  async function resultOf(job) {
    const [[result]] = await Promise.all([once(job, "succeeded"), job.save()]);
    return result;
  }
  const numbers = Array.from({ length: 20 }, (_, number) => number);
  const squares = numbers.map((number) => queue.createJob({ kind: "square", number }));
  assert.deepEqual(await Promise.all(squares.map(resultOf)), numbers.map((n) => n * n));
  const due = Date.now() + 1000;
  const delayed = resultOf(queue.createJob({ kind: "now" }).delayUntil(due));
  assert.equal(await resultOf(queue.createJob({ kind: "flaky" }).retries(1)), "second attempt");
  assert.ok((await delayed) >= due);
  const { succeeded, failed } = await queue.checkHealth();
  assert.deepEqual({ succeeded, failed }, { succeeded: 22, failed: 0 });
  await queue.close();
}
