// The nodes, and what they add up to.

import { get } from "./api.js";
import { $, cell, element, figure, fill, notice, setText } from "./dom.js";
import { Feed } from "./feed.js";
import { count, sentence } from "./words.js";

/**
 * @import {Notice, Tone} from "./dom.js"
 * @typedef {{name: string, role: string, term: number, applied_index: number, drill?: boolean}} Status
 * @typedef {{name: string, http_addr: string, role: string, health: string, lag: number, clock_skew_ms: number, version: string, zone?: string}} Member
 * @typedef {{nodes: Member[], leader: string, voters: number, failures_to_spare: number, warnings: string[], format: number, survives_zone_loss?: boolean}} Overview
 * @typedef {Overview & {self: Status}} Cluster
 */

/** @type {Feed<Cluster>} */
export const nodes = new Feed(async (signal) => {
  /** @type {Status} */
  const self = await get("status", signal);
  /** @type {Overview} */
  const overview = await get("nodes", signal);
  return { ...overview, self };
}, 1000);

/** @param {Cluster} cluster @returns {[Tone, string] | undefined} nothing if all nodes are well */
export function nodeVerdict(cluster) {
  if (cluster.self.role === "waiting") return ["warn", "Waiting for a cluster"];
  if (cluster.self.role === "removed") return ["bad", "Removed"];
  if (cluster.self.role === "stopped") return ["bad", "Stopped"];
  if (cluster.failures_to_spare < 0) return ["bad", "No majority"];
  if (!cluster.leader) return ["bad", "No leader"];
  return cluster.nodes.every((node) => node.health === "alive") ? undefined : ["warn", "Degraded"];
}

/** The cluster's warnings include the archive's problems and an unfinished upgrade.
 * @param {string} [said] a warning that the page shows already @returns {Notice[]} */
export function nodeNotices(said) {
  const cluster = nodes.value;
  if (!cluster) return [];
  const out = ["removed", "stopped"].includes(cluster.self.role); // its warnings say why, and it knows nothing of the others
  const notices = cluster.warnings.filter((warning) => warning !== said).map((warning) => notice(out ? "bad" : "warn", sentence(warning)));
  if (cluster.voters === 0 || out) return notices;
  if (cluster.failures_to_spare < 0) {
    notices.push(notice("bad", `Nothing can be granted. Bring back at least ${-cluster.failures_to_spare} of the missing voters. If they are lost for good, see \`ticketd recover --help\`.`));
  } else if (!cluster.leader) {
    notices.push(notice("bad", "There is no leader. An election should end in seconds. If not, check that the voters can reach each other's `--raft-addr`."));
  } else if (cluster.survives_zone_loss === false) {
    notices.push(notice("warn", "The cluster would not survive the loss of its largest zone."));
  }
  return notices;
}

/** The page may call only the node that served it, so it links to the others. */
export function linksToOthers() {
  const others = nodes.value?.nodes.filter((node) => node.name !== nodes.value?.self.name && node.health === "alive") ?? [];
  return others.map((node) =>
    Object.assign(element("a", "", `Open ${node.name}`), { href: `${location.protocol}//${node.http_addr.replace(/^https?:\/\//, "")}/` }));
}

export function nodeFigures() {
  if (!nodes.value?.voters) return [];
  const { leader, voters, failures_to_spare: spare, survives_zone_loss: survives } = nodes.value;
  const alive = nodes.value.nodes.filter((node) => node.health === "alive" && ["leader", "voter"].includes(node.role)).length;
  return [
    figure("Leader", leader || "none", leader ? "" : "bad"),
    figure("Voters alive", `${alive} of ${voters}`, spare < 0 ? "bad" : alive < voters ? "warn" : ""),
    figure("Failures to spare", spare > 0 ? count(spare) : "none"),
    ...(survives === undefined ? [] : [figure("Can lose a zone", survives ? "yes" : "no", survives ? "" : "warn")]),
  ];
}

/** @param {Member} node @param {boolean} zoned */
function nodeRow(node, zoned) {
  const alive = node.health === "alive";
  return element("tr", "",
    element("td", "name", node.name),
    element("td", "", element("span", node.role === "leader" ? "pill accent" : "pill", node.role)),
    element("td", alive ? "dot good" : node.health === "left" ? "dot warn" : "dot bad", node.health),
    ...(zoned ? [cell("Zone", "wraps", node.zone ?? "–")] : []),
    cell("Lag", "number", alive ? count(node.lag) : "–"),
    cell("Clock", "number", alive ? `${node.clock_skew_ms > 0 ? "+" : ""}${node.clock_skew_ms} ms` : "–"),
    cell("Address", "mono wraps", node.http_addr),
    cell("Version", "quiet wraps", node.version));
}

export function showNodes() {
  const cluster = nodes.value;
  const zoned = cluster?.nodes.some((node) => node.zone) ?? false;
  $("nodes-card").hidden = !cluster;
  $("zone-column").hidden = !zoned;
  fill($("nodes"), cluster?.nodes.map((node) => nodeRow(node, zoned)) ?? []);
  setText("nodes-summary", cluster ? `format ${cluster.format} · term ${count(cluster.self.term)} · ${count(cluster.self.applied_index)} log entries` : "");
  for (const id of ["figures", "nodes"]) $(id).classList.toggle("stale", nodes.stale);
}
