import assert from "node:assert/strict";
import { describe, test } from "node:test";
import Redis from "ioredis";
import { jobs, url, waitUntil } from "./server.js";

for (const protocol of [2, 3]) {
  describe(`ioredis over RESP${protocol}`, () => {
    async function connect(t, count) {
      const clients = Array.from({ length: count }, () => new Redis(url, { protocol, db: 2 }));
      t.after(() => clients.forEach((client) => client.disconnect()));
      await clients[0].flushall();
      return clients;
    }

    test("a group consumes what a transaction appends", async (t) => {
      const [producer, consumer] = await connect(t, 2);
      await producer.xgroup("CREATE", "orders", "g", "$", "MKSTREAM");
      const read = consumer.xreadgroup("GROUP", "g", "a", "BLOCK", 0, "STREAMS", "orders", ">");
      await producer.multi(jobs.map((job) => ["xadd", "orders", "*", "job", job])).exec();
      const [[, entries]] = await read;
      assert.deepEqual(entries.map(([, fields]) => fields[1]), jobs);
      assert.equal(await consumer.xack("orders", "g", ...entries.map(([id]) => id)), jobs.length);
    });

    test("replies stay in step around XSUBSCRIBE", { skip: protocol === 2 }, async (t) => {
      const [client] = await connect(t, 1);
      await client.mset("k", "1", "k2", "2");
      await client.xadd("t", "*", "f", "v");
      const replies = await Promise.all([
        client.call("XSUBSCRIBE", "t", "0", "u", "0"),
        client.get("k"),
        client.call("XUNSUBSCRIBE"),
        client.get("k2"),
      ]);
      assert.deepEqual(replies, ["OK", "1", "OK", "2"]);
    });

    test("a worker pops every job", async (t) => {
      const [producer, worker] = await connect(t, 2);
      const popped = Promise.all(jobs.map(() => worker.brpop("urgent", "jobs", 0)));
      for (const job of jobs) await producer.lpush("jobs", job);
      assert.deepEqual((await popped).map(([, job]) => job), jobs);
    });

    test("a subscriber hears binary messages, also after it is killed", async (t) => {
      const [publisher, subscriber] = await connect(t, 2);
      const heard = [];
      const body = Buffer.from([0, 255, 13, 10]);
      subscriber.on("pmessageBuffer", (_pattern, _channel, message) => heard.push(message));
      const id = await subscriber.client("ID");
      await subscriber.psubscribe(`io${protocol}.*`);
      assert.equal(await publisher.publish(`io${protocol}.a`, body), 1);
      await waitUntil(() => heard.length === 1);
      assert.equal(await publisher.client("KILL", "ID", id), 1);
      await waitUntil(() => publisher.publish(`io${protocol}.b`, body));
      await waitUntil(() => heard.length === 2);
      assert.deepEqual(heard, [body, body]);
    });
  });
}
