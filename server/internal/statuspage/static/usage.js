// How full a generator is, in the same terms for every kind.

import { DAY, count } from "./words.js";

/**
 * @typedef {{name: string, retired: boolean, frozen?: boolean}} Generator
 * @typedef {Generator & {used: string, remaining: string, seconds_left?: number}} Counted
 * @typedef {Counted & {start: string, step: number, max: string, partitions?: number}} Sequence
 * @typedef {Counted & {alphabet?: string, characters?: string, length: number, current_length: number, max_length?: number}} CodeSpace
 * @typedef {Generator & {layout: string, epoch: string, expires: string}} Snowflake
 * @typedef {Generator & {noun: string, definition: string, used: string, left: string, share: number, secondsLeft?: number}} Usage
 */

const NO_MAX = "9223372036854775807";

/** @param {Counted} g */
function counted(g) {
  const share = g.remaining === "0" ? 1 : Math.min(Number(g.used) / (Number(g.used) + Number(g.remaining)), 1 - 1e-15);
  return { ...g, used: count(g.used), left: count(g.remaining), share, secondsLeft: g.seconds_left };
}

/** @param {Sequence} g @returns {Usage} */
export function sequenceUsage(g) {
  const exact = (/** @type {string} */ digits) => BigInt(digits).toLocaleString("en");
  const range = g.max === NO_MAX ? `from ${exact(g.start)}` : `${exact(g.start)} to ${exact(g.max)}`;
  const step = g.step === 1 ? "" : `, step ${count(g.step)}`;
  return { ...counted(g), noun: "sequence", definition: range + step + (g.partitions === undefined ? "" : `, partitions: ${count(g.partitions)}`) };
}

/** @param {CodeSpace} g @returns {Usage} */
export function codeSpaceUsage(g) {
  const growth = (g.max_length ?? 0) > g.current_length ? `, growing to ${g.max_length}` : "";
  return { ...counted(g), noun: "code space", definition: `${g.alphabet ?? g.characters}, length ${g.current_length}${growth}` };
}

/** What a snowflake uses up is time. @param {Snowflake} g @returns {Usage} */
export function snowflakeUsage(g) {
  const [epochMS, expiresMS] = [Date.parse(g.epoch), Date.parse(g.expires)];
  return {
    ...g, noun: "snowflake", definition: g.layout, used: `since ${g.epoch.split("-")[0]}`, left: `until ${g.expires.split("-")[0]}`,
    share: Math.min(Math.max((Date.now() - epochMS) / (expiresMS - epochMS), 0), 1), secondsLeft: (expiresMS - Date.now()) / 1000,
  };
}

/** @param {Usage} usage @returns {import("./dom.js").Tone} */
export function urgency({ retired, share, secondsLeft = Infinity }) {
  if (retired) return "";
  if (share >= 0.95 || secondsLeft < DAY) return "bad";
  return share >= 0.8 || secondsLeft < 30 * DAY ? "warn" : "";
}

/** The order of the API's sort=fullest. @param {Usage} a @param {Usage} b */
export const fullestFirst = (a, b) => Number(a.retired) - Number(b.retired) || (a.retired ? 0 : b.share - a.share);
