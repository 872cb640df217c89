// What the programs for ioredis and node-redis share. goredis/main.go says what they do.
const { readFileSync } = require("node:fs");
const { setTimeout: sleep } = require("node:timers/promises");

/** @param {string} address */
function parse(address) {
  const [host, port] = address.split(":");
  return { host, port: Number(port) };
}

/** @param {unknown} error */
function complain(error) {
  console.error("error:", String(error));
}

/** @param {(keys: string[]) => Promise<number[]>} ways each takes a number for one or more keys, in order */
async function count(...ways) {
  for (let turn = 0; ; turn++) {
    const keys = [turn, turn + 1].map((n) => `invoice:tenant${n % 5}:2026`);
    try {
      for (const way of ways) {
        (await way(keys)).forEach((number, i) => console.log(Date.now(), keys[i], String(number)));
      }
    } catch (error) {
      complain(error);
    }
    await sleep(10);
  }
}

const { SENTINELS, PROXY, PASSWORD, CA_FILE } = process.env;
module.exports = {
  count,
  complain,
  proxy: PROXY ? parse(PROXY) : undefined, // in place of Sentinel
  sentinels: SENTINELS.split(",").map(parse),
  password: PASSWORD || undefined,
  tls: CA_FILE ? { ca: readFileSync(CA_FILE) } : undefined,
};
