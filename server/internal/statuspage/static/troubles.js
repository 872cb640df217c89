// The generators that have stopped, or soon will. The node looks at them all, and every role that reads generators may ask.

import { get } from "./api.js";
import { element, notice } from "./dom.js";
import { Feed } from "./feed.js";
import { urgency } from "./usage.js";
import { NOUNS, count, duration, percent } from "./words.js";

/**
 * @import {Content, Notice} from "./dom.js"
 * @import {Outlook} from "./usage.js"
 * @typedef {{trouble: string, count: number, worst: Outlook[]}} Group
 */

/** Of the generators that are full or nearly so, this many get a notice each. */
const MAX_DESCRIBED = 3;

/** These troubles get one notice for all their generators. @type {Record<string, string>} */
const SHARED = {
  waits_for_archive: "Stopped until the archive is back, since it must store all that they issue: ",
  at_horizon: "Stopped until the archive is back, since their headroom is used up: ",
  nears_horizon: "Without the archive, these last: ",
  frozen: "Frozen, and issuing nothing until they are resumed: ",
};

/** @type {Feed<{archive_away: boolean, troubles: Group[]}>} */
export const troubles = new Feed((signal) => get("troubles", signal), 3000);

/** @param {Outlook} outlook @returns {Content[]} */
function subject({ kind, name, partitioned, partition }) {
  const generator = [`${NOUNS[kind]} `, element("b", "", name)];
  if (partition) return ["The partition ", element("b", "", partition), " of the ", ...generator];
  return [partitioned ? "A partition of the " : "The ", ...generator];
}

/** @param {Outlook} outlook @returns {Notice} */
function fullNotice(outlook) {
  const { share, seconds_left: seconds } = outlook;
  const forecast = seconds === undefined ? "" : `, and runs out in ${duration(seconds)}`;
  const state = share === 1 ? " has run out." : ` is ${percent(share)} used${forecast}.`;
  return { tone: urgency(outlook), content: [...subject(outlook), state] };
}

/** @param {Group} group @returns {Notice[]} */
function groupNotices({ trouble, count: total, worst }) {
  const opening = SHARED[trouble];
  if (!opening) {
    const others = total > MAX_DESCRIBED ? `Others that ${trouble === "exhausted" ? "have run" : "are running"} out: ` : "";
    const rest = others ? [notice("warn", `${others}${count(total - MAX_DESCRIBED)}.`)] : [];
    return [...worst.slice(0, MAX_DESCRIBED).map(fullNotice), ...rest];
  }
  const names = worst.flatMap(({ name, seconds_left: seconds = 0 }, i) =>
    [i ? ", " : "", element("b", "", name), trouble === "nears_horizon" ? ` ${duration(seconds)}` : ""]);
  const rest = total > worst.length ? `, and ${count(total - worst.length)} more.` : ".";
  return [{ tone: worst[0] ? urgency(worst[0]) : "", content: [opening, ...names, rest] }];
}

/** @param {string[]} warnings the cluster's, which only some tokens see @returns {Notice[]} */
export function troubleNotices(warnings) {
  if (!troubles.value) return [];
  const notices = troubles.value.troubles.flatMap(groupNotices);
  if (troubles.value.archive_away && !warnings.some((warning) => warning.startsWith("the archive is away"))) {
    notices.unshift(notice("warn", "The archive is away, so ledgers, partitions, aliases and changes are refused until it is back."));
  }
  return notices;
}
