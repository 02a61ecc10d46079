// Prints the CPU time that a server spends on one BullMQ job, from adding it to its completion.
// Usage: node tests/clients/frameworks/bullmq_cpu.js PORT [JOBS]
// The server must be on this machine, and otherwise idle. Only the queue "cpu-test" is touched.
import { Queue, Worker } from "bullmq";
import Redis from "ioredis";

const [port, count = 20_000] = process.argv.slice(2).map(Number);
if (!(port > 0 && count > 0)) {
  console.error("usage: bullmq_cpu.js PORT [JOBS]");
  process.exit(2);
}
const CONCURRENCY = 16;
const connection = { host: "127.0.0.1", port };
const [control, queue] = [new Redis(connection), new Queue("cpu-test", { connection })];

async function cpuSeconds() {
  const info = await control.info("cpu");
  const field = (name) => Number(info.match(new RegExp(`^${name}:(.*)$`, "m"))[1]);
  return field("used_cpu_sys") + field("used_cpu_user");
}

async function run(jobs) {
  const worker = new Worker("cpu-test", async (job) => job.data.number, {
    connection,
    concurrency: CONCURRENCY,
  });
  let [added, completed] = [0, 0];
  const done = new Promise((resolve, reject) => {
    worker.on("completed", () => ++completed === jobs && resolve());
    worker.on("failed", (_job, error) => reject(error)).on("error", reject);
  });
  async function produce() {
    while (added < jobs) await queue.add("job", { number: added++ }, { removeOnComplete: 1000 });
  }
  await Promise.all([done, ...Array.from({ length: CONCURRENCY }, produce)]);
  await worker.close();
}

await run(500);
const [cpuBefore, began] = [await cpuSeconds(), performance.now()];
await run(count);
const [cpu, seconds] = [(await cpuSeconds()) - cpuBefore, (performance.now() - began) / 1000];
console.log(`${((cpu / count) * 1e6).toFixed(1)} µs of server CPU a job`);
console.log(`${(count / seconds).toFixed(0)} jobs a second`);
await queue.obliterate();
process.exit(0);
