// Numbers invoices with ioredis.
const Redis = require("ioredis");
const { count, complain, proxy, sentinels, password, tls } = require("./invoices.cjs");

const redis = proxy
  ? new Redis({ ...proxy, password, tls })
  : new Redis({
      name: "mymaster",
      sentinels,
      password,
      socketTimeout: 500,
      sentinelCommandTimeout: 250,
      connectTimeout: 250,
      tls,
      sentinelTLS: tls,
      enableTLSForSentinelMode: true,
    });
redis.on("error", complain);

/** @param {[Error | null, number][]} replies */
function numbers(replies) {
  return replies.map(([error, number]) => {
    if (error) throw error;
    return number;
  });
}

count(
  async ([key]) => [await redis.incr(key)],
  async ([a, b]) => numbers(await redis.multi().incr(a).incr(b).exec()),
  async ([a, b]) => numbers(await redis.pipeline().incr(a).incr(b).exec()),
);
