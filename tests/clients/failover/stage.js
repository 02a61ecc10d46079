// What the test tells a program, and when it is to stop.
import { setTimeout as sleep } from "node:timers/promises";

export const mode = process.env.MODE;
export const nodes = process.env.PORTS.split(",").map((port) => ({ host: "127.0.0.1", port: +port }));

export const report = (error) => console.error(String(error));

export async function retry(call) {
  for (;;) {
    try {
      return await call();
    } catch (error) {
      report(error);
      await sleep(50);
    }
  }
}

// Calls `add` with each number in turn until the input ends, and gives their count.
export async function produce(add) {
  let [count, goesOn] = [0, true];
  process.stdin.on("end", () => (goesOn = false)).resume();
  for (; goesOn; count++) {
    await retry(() => add(String(count)));
    await sleep(5);
  }
  return count;
}
