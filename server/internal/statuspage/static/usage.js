// How full a generator is, in the same terms for every kind.

import { count } from "./words.js";

/**
 * @import {Kind} from "./words.js"
 * @typedef {{name: string, retired: boolean}} Generator
 * @typedef {Generator & {used: string, remaining: string}} Counted
 * @typedef {Counted & {start: string, step: number, max: string, partitions?: number}} Sequence
 * @typedef {Counted & {alphabet?: string, characters?: string, length: number, current_length: number, max_length?: number}} CodeSpace
 * @typedef {Generator & {layout: string, epoch: string, expires: string}} Snowflake
 * @typedef {{retired: boolean, definition: string, used: string, left: string}} Description
 * @typedef {{kind: Kind, name: string, trouble?: string, urgency: number, share: number, seconds_left?: number,
 *   partitioned?: boolean, partition?: string}} Outlook
 * @typedef {Description & Outlook} Usage
 */

const NO_MAX = "9223372036854775807";
const CRITICAL = 0.95;

/** @param {Counted} g */
const counted = (g) => ({ retired: g.retired, used: count(g.used), left: count(g.remaining) });

/** @param {Sequence} g @returns {Description} */
export function describeSequence(g) {
  const exact = (/** @type {string} */ digits) => BigInt(digits).toLocaleString("en");
  const range = g.max === NO_MAX ? `from ${exact(g.start)}` : `${exact(g.start)} to ${exact(g.max)}`;
  const step = g.step === 1 ? "" : `, step ${count(g.step)}`;
  return { ...counted(g), definition: range + step + (g.partitions === undefined ? "" : `, partitions: ${count(g.partitions)}`) };
}

/** @param {CodeSpace} g @returns {Description} */
export function describeCodeSpace(g) {
  const growth = (g.max_length ?? 0) > g.current_length ? `, growing to ${g.max_length}` : "";
  return { ...counted(g), definition: `${g.alphabet ?? g.characters}, length ${g.current_length}${growth}` };
}

/** What a snowflake uses up is time. @param {Snowflake} g @returns {Description} */
export const describeSnowflake = (g) =>
  ({ retired: g.retired, definition: g.layout, used: `since ${g.epoch.split("-")[0]}`, left: `until ${g.expires.split("-")[0]}` });

/** @param {Outlook} outlook @returns {import("./dom.js").Tone} */
export function urgency(outlook) {
  if (!outlook.trouble) return "";
  return outlook.urgency >= CRITICAL ? "bad" : "warn";
}

/** The order of the API's sort=urgent. @param {Usage} a @param {Usage} b */
export const mostUrgentFirst = (a, b) => Number(a.retired) - Number(b.retired) || b.urgency - a.urgency;
