// A Prisma application that knows nothing of ticketd. libpq's variables name its database.
// It saves rows until its input ends.
import { setTimeout } from "node:timers/promises";
import { PrismaPg } from "@prisma/adapter-pg";
import { PrismaClient } from "@prisma/client";

const prisma = new PrismaClient({ adapter: new PrismaPg({}) });
process.stdin.resume();
while (!process.stdin.readableEnded) {
  await prisma.post.create({ data: { title: "one" } });
  await prisma.post.createMany({ data: [{ title: "many" }, { title: "many" }] });
  await setTimeout(20);
}
await prisma.$disconnect();
