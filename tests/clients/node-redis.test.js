import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { createClient, WatchError } from "redis";
import { jobs, url, waitUntil } from "./server.js";

for (const RESP of [2, 3]) {
  describe(`node-redis over RESP${RESP}`, () => {
    async function connect(t) {
      const clients = await Promise.all([1, 2].map(() => createClient({ url, RESP }).connect()));
      t.after(() => clients.forEach((client) => client.destroy()));
      await clients[0].flushAll();
      return clients;
    }

    test("a group consumes what a producer appends", async (t) => {
      const [producer, consumer] = await connect(t);
      await producer.xGroupCreate("orders", "g", "$", { MKSTREAM: true });
      const appended = Promise.all(jobs.map((job) => producer.xAdd("orders", "*", { job })));
      const done = [];
      while (done.length < jobs.length) {
        const from = { key: "orders", id: ">" };
        const [{ messages }] = await consumer.xReadGroup("g", "a", from, { BLOCK: 0, COUNT: 7 });
        await consumer.xAck("orders", "g", messages.map(({ id }) => id));
        done.push(...messages.map(({ message }) => message.job));
      }
      assert.deepEqual(done, jobs);
      assert.equal((await producer.xPending("orders", "g")).pending, 0);
      assert.equal((await producer.xInfoStream("orders"))["last-entry"].id, (await appended).at(-1));
    });

    test("replies stay in step around XSUBSCRIBE", { skip: RESP === 2 }, async (t) => {
      const [client] = await connect(t);
      await client.mSet({ k: "1", k2: "2" });
      await client.xAdd("t", "*", { f: "v" });
      const replies = await Promise.all([
        client.sendCommand(["XSUBSCRIBE", "t", "0", "u", "0"]),
        client.get("k"),
        client.sendCommand(["XUNSUBSCRIBE"]),
        client.get("k2"),
      ]);
      assert.deepEqual(replies, ["OK", "1", "OK", "2"]);
    });

    test("a worker moves every job to its own list", async (t) => {
      const [producer, worker] = await connect(t);
      const moved = Promise.all(jobs.map(() => worker.blMove("jobs", "busy", "LEFT", "RIGHT", 0)));
      for (const job of jobs) await producer.rPush("jobs", job);
      assert.deepEqual(await moved, jobs);
      assert.deepEqual(await producer.lRange("busy", 0, -1), jobs);
    });

    test("a subscriber hears channels, patterns and shard channels", async (t) => {
      const [publisher, subscriber] = await connect(t);
      const heard = [];
      const listener = (message) => heard.push(message);
      await subscriber.subscribe("news", listener);
      await subscriber.pSubscribe("md.*", listener);
      await subscriber.sSubscribe("room", listener);
      await publisher.multi().publish("news", "a").publish("md.x", "b").sPublish("room", "c").exec();
      await waitUntil(() => heard.length === 3);
      assert.deepEqual(heard, ["a", "b", "c"]);
    });

    test("a transaction fails if its watched key changed", async (t) => {
      const [client, rival] = await connect(t);
      await client.watch("offset");
      await rival.incr("offset");
      await assert.rejects(client.multi().set("offset", "9").exec(), WatchError);
      assert.equal(await client.get("offset"), "1");
    });
  });
}
