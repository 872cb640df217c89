// The recipe for Prisma in docs/orms.md. The sequence `orders` starts past 2^53.
import assert from "node:assert/strict";

import { PrismaPg } from "@prisma/adapter-pg";
import { PrismaClient } from "@prisma/client";
import { Client } from "ticketd";

const prisma = new PrismaClient({ adapter: new PrismaPg({ connectionString: process.env.DATABASE_URL }) });
await prisma.$executeRaw`CREATE TABLE "Order" (id bigint PRIMARY KEY, item text NOT NULL)`;
const items = Array.from({ length: 100 }, (_, i) => `item ${i}`);

const orders = new Client().counter("orders");
await prisma.order.create({ data: { id: await orders.next(), item: "tea" } });
const data = await Promise.all(items.map(async (item) => ({ id: await orders.next(), item })));
await prisma.order.createMany({ data });

assert.equal((await prisma.order.findFirst({ where: { item: "tea" } })).id, 2n ** 53n + 1n);
assert.equal(await prisma.order.count(), 101);
await assert.rejects(prisma.order.create({ data: { item: "no ID" } }), /Argument `id` is missing/);
await prisma.$disconnect();
