// The client that the first argument names appends numbers, and consumes them in a group.
import assert from "node:assert/strict";
import Redis from "ioredis";
import { createCluster, createSentinel } from "redis";
import { mode, nodes, produce, report, retry } from "./stage.js";

// Each gives a function that sends one command on the key "jobs".
const clients = {
  async ioredis() {
    const client =
      mode === "cluster" ? new Redis.Cluster(nodes) : new Redis({ sentinels: nodes, name: "mymaster" });
    client.on("error", report);
    return (...words) => client.call(...words);
  },

  async "node-redis"() {
    const client =
      mode === "cluster"
        ? createCluster({ rootNodes: nodes.map((socket) => ({ socket })) })
        : createSentinel({ sentinelRootNodes: nodes, name: "mymaster" });
    await client.on("error", report).connect();
    const route = mode === "cluster" ? ["jobs", false] : [false];
    return (...words) => client.sendCommand(...route, words);
  },
};

const [producer, consumer] = [await clients[process.argv[2]](), await clients[process.argv[2]]()];
await producer("XGROUP", "CREATE", "jobs", "workers", "0", "MKSTREAM");
// A job whose delivery was lost with the leader comes again.
await producer("XRETRY", "jobs", "workers", "AFTER", "500");

let total = Infinity;
const add = (number) => producer("XADD", "jobs", "IDMP", "producer", number, "*", "number", number);
produce(add).then((count) => (total = count));

const done = new Set();
const read = "XREADGROUP GROUP workers ann COUNT 1 BLOCK 200 STREAMS jobs >".split(" ");
while (done.size < total) {
  const reply = await retry(() => consumer(...read));
  if (!reply) continue;
  const [id, , number] = Object.values(reply).flat(Infinity).slice(-3);
  await retry(() => consumer("XACK", "jobs", "workers", id));
  done.add(number);
  console.log("done");
}
assert.equal(await retry(() => consumer("XLEN", "jobs")), total);
process.exit(0);
