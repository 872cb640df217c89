// Numbers invoices with node-redis.
const { createClient, createSentinel } = require("redis");
const { count, complain, proxy, sentinels, password, tls } = require("./invoices.cjs");

const socket = tls ? { tls: true, ...tls } : {};
const redis = proxy
  ? createClient({ socket: { ...socket, ...proxy }, password })
  : createSentinel({
      name: "mymaster",
      sentinelRootNodes: sentinels,
      nodeClientOptions: { socket, password },
      sentinelClientOptions: { socket: { ...socket, socketTimeout: 250, connectTimeout: 250 }, pingInterval: 100 },
    });
redis.on("error", complain);

redis.connect().then(() =>
  count(
    async ([key]) => [await redis.incr(key)],
    ([a, b]) => redis.multi().incr(a).incr(b).exec(),
    (keys) => Promise.all(keys.map((key) => redis.incr(key))),
  ),
);
