// Takes IDs one after another, for the suite `clients`: draw.mjs counter|incr ADDRESSES NAME SECONDS
import { Redis } from "ioredis";
import { Client } from "ticketd";

const BATCH = 100; // calls between looks at the clock

function connect(mode, addresses, name) {
  if (mode === "counter") {
    const counter = new Client(addresses).counter(name);
    return () => counter.next();
  }
  const redis = new Redis(`redis://${addresses}`);
  return () => redis.incr(name);
}

async function draw(take, seconds) {
  const first = await take();
  const began = performance.now();
  let [last, calls, failed, longest, now] = [first, 0, 0, 0, began];
  while (now - began < 1000 * seconds) {
    for (let i = 0; i < BATCH; i++) {
      let value;
      try {
        value = await take();
      } catch (error) {
        console.error(error);
        failed++;
        break;
      }
      if (value <= last) throw new Error(`${value} came after ${last}`);
      last = value;
      calls++;
    }
    const before = now;
    now = performance.now();
    longest = Math.max(longest, now - before);
  }
  return { first: Number(first), last: Number(last), rate: (1000 * calls) / (now - began), failed, longest_ms: longest };
}

const [take, seconds] = [connect(...process.argv.slice(2, 5)), Number(process.argv[5])];
await draw(take, seconds / 6); // a warm-up
process.stdout.write(JSON.stringify(await draw(take, seconds)), () => process.exit());
