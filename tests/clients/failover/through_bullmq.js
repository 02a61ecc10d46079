// BullMQ adds jobs and works on them.
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { Queue, Worker } from "bullmq";
import Redis from "ioredis";
import { mode, nodes, produce, report, retry } from "./stage.js";

const connection =
  mode === "cluster" ? new Redis.Cluster(nodes) : { sentinels: nodes, name: "mymaster" };
const queue = new Queue("{jobs}", { connection }).on("error", report);

// A job whose delivery was lost with the leader comes back when its lock has run out.
const options = { connection, lockDuration: 2000, stalledInterval: 1000, maxStalledCount: 5 };
new Worker("{jobs}", async () => console.log("done"), options).on("error", report);

const total = await produce((number) => queue.add("job", {}, { jobId: `job${number}` }));
while ((await retry(() => queue.getCompletedCount())) < total) await sleep(50);
const counts = await retry(() => queue.getJobCounts("completed", "failed"));
assert.deepEqual(counts, { completed: total, failed: 0 });
process.exit(0);
