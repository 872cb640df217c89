// The obvious calls of a client that is generated from /openapi.json. They only have to compile.
import createClient from "openapi-fetch";

import type { paths } from "./schema.js";

const api = createClient<paths>({ baseUrl: "http://127.0.0.1:7400" });
const params = { path: { name: "demo" } };

export async function define(): Promise<void> {
  await api.PUT("/v1/sequences/{name}", { params });
  await api.PUT("/v1/sequences/{name}", { params, body: { start: "5000" } });
  await api.PUT("/v1/codespaces/{name}", { params, body: { alphabet: "base36" } });
  await api.PUT("/v1/snowflakes/{name}", { params, body: { epoch: "2025-01-01" } });
  await api.PUT("/v1/tokens/{token}", { params: { path: { token: "shop" } }, body: { role: "issue" } });
  // @ts-expect-error: a number would be rounded past 2^53
  await api.PUT("/v1/sequences/{name}", { params, body: { start: 5000 } });
}

export async function firstOfBlock(): Promise<bigint> {
  const { data, error } = await api.POST("/v1/sequences/{name}/blocks", {
    params: { ...params, header: { "Idempotency-Key": "order-7" } },
    body: { size: 10 },
  });
  if (error) throw new Error(error.code === "exhausted" ? "no IDs are left" : error.detail);
  return BigInt(data.first);
}

export async function issue(): Promise<(string | undefined)[]> {
  return [
    (await api.POST("/v1/sequences/{name}/ids", { params, body: {} })).data?.ids[0],
    (await api.POST("/v1/snowflakes/{name}/ids", { params, body: { fields: { shard: 1 } } })).data?.ids[0],
    (await api.POST("/v1/codespaces/{name}/codes", { params })).data?.codes[0],
    (await api.POST("/v1/codespaces/{name}/aliases", { params, body: { alias: "launch" } })).data?.canonical,
    (await api.POST("/v1/sequences/{name}/encrypt", { params, body: { ids: ["42"] } })).data?.public_ids[0],
    (await api.POST("/v1/ids/{format}", { params: { path: { format: "uuid7" } } })).data?.ids[0],
    (await api.GET("/v1/sequences")).data?.sequences[0]?.name,
    (await api.GET("/v1/status")).data?.leader,
  ];
}
