// The generators of all kinds in one table, the most urgent first.

import { get, reason, token } from "./api.js";
import { $, cell, element, fill, find, setProse, setText } from "./dom.js";
import { Feed } from "./feed.js";
import { describeCodeSpace, describeSequence, describeSnowflake, mostUrgentFirst, urgency } from "./usage.js";
import { NOUNS, ago, count, duration, percent, sentence } from "./words.js";

/**
 * @import {Description, Outlook, Usage} from "./usage.js"
 * @typedef {{usages: Usage[], total: number}} Listing the most urgent, and how many there are in all
 */

const FIRST_ROWS = 10;
const MORE_ROWS = 90;
const MAX_ROWS = 1000;
const PART_OF_NAME = /^[\w.:-]{0,128}$/;

/** The label of a generator that issues nothing, by its trouble. @type {Record<string, string>} */
const STOPPED = { exhausted: "exhausted", frozen: "frozen", waits_for_archive: "waits for the archive", at_horizon: "at its horizon" };

const filter = find("filter", HTMLInputElement);
let rowsWanted = FIRST_ROWS;
/** @type {number | undefined} the first row that "Show more" adds, which takes the focus once it is there */
let rowToFocus;
/** @type {typeof generators.value} what the table shows; the page is redrawn more often than this changes */
let drawn;

/** Follows next_page, since a page of large definitions ends early.
 * @template G @param {string} kind @param {(generator: G) => Description} describe @param {string} contains
 * @param {AbortSignal} signal @returns {Promise<Listing>} */
async function listKind(kind, describe, contains, signal) {
  const query = new URLSearchParams({ sort: "urgent", limit: String(rowsWanted), ...(contains && { contains }) });
  const usages = [];
  for (;;) {
    /** @type {Record<string, G[]> & {outlooks?: Outlook[], total: number, next_page?: string}} */
    const page = await get(`${kind}?${query}`, signal);
    const described = (page[kind] ?? []).map(describe);
    usages.push(...(page.outlooks ?? []).flatMap((outlook, i) => (described[i] ? [{ ...described[i], ...outlook }] : [])));
    if (!page.next_page || usages.length >= rowsWanted) return { usages, total: page.total };
    query.set("page", page.next_page);
  }
}

/** @type {Feed<Listing & {contains: string}>} */
export const generators = new Feed(async (signal) => {
  const contains = filter.value.trim();
  const kinds = !PART_OF_NAME.test(contains) ? [] : [
    await listKind("sequences", describeSequence, contains, signal),
    await listKind("codespaces", describeCodeSpace, contains, signal),
    await listKind("snowflakes", describeSnowflake, contains, signal),
  ];
  const usages = kinds.flatMap((kind) => kind.usages).sort(mostUrgentFirst).slice(0, rowsWanted);
  return { contains, usages, total: kinds.reduce((sum, kind) => sum + kind.total, 0) };
}, 3000);

/** @param {Usage} usage */
function timeCell(usage) {
  const { retired, trouble = "", seconds_left: seconds } = usage;
  if (retired || STOPPED[trouble] || seconds === undefined) return cell("Runs out in", "number", "–");
  const cause = trouble === "nears_horizon" ? element("div", "quiet", "without the archive") : "";
  return cell("Runs out in", `number ${urgency(usage)}`, duration(seconds), cause);
}

/** @param {Usage} usage */
function generatorRow(usage) {
  const { name, kind, definition, retired, trouble = "", share, partition } = usage;
  const level = element("div", retired ? "" : urgency(usage) || "accent");
  level.style.width = `${share > 0 ? Math.max(Math.floor(share * 100), 2) : 0}%`;
  const state = retired ? "retired" : STOPPED[trouble] ?? "";
  const row = element("tr", retired ? "retired" : "",
    element("td", "generator",
      element("div", "name", name, " ", state && element("span", `pill ${urgency(usage)}`, state)),
      element("div", "quiet", `${NOUNS[kind]} · ${definition}`, trouble && partition ? `, the fullest is ${partition}` : "")),
    element("td", "usage", element("div", "meter", element("div", "bar", level), element("span", "", percent(share)))),
    cell("Used", "number", usage.used),
    cell("Left", "number", usage.left),
    timeCell(usage));
  row.tabIndex = -1;
  return row;
}

/** Says why the table is old, empty or cut short. */
function note() {
  const { value, error, stale, loadedMS } = generators;
  if (!value) return error ? sentence(`they cannot be listed: ${reason(error)}`) : "Loading…";
  if (stale) return `Last updated ${ago(loadedMS)}${error ? `: ${reason(error)}` : ""}.`;
  if (value.total > MAX_ROWS && rowsWanted === MAX_ROWS) return "Use the filter to see the others.";
  if (value.total > 0 || value.contains) return "";
  // A token may have no right to create one.
  return token() ? "There are none that this token can see." : "There are none yet. Try: `ticketd sequence create orders`";
}

export function showGenerators() {
  const { usages: rows = [], total = 0, contains = "" } = generators.value ?? {};
  if (drawn !== generators.value) fill($("generators"), rows.map(generatorRow));
  drawn = generators.value;
  $("generators").classList.toggle("stale", generators.stale);
  $("generators-table").hidden = rows.length === 0;
  const added = $("generators").children[rowToFocus ?? MAX_ROWS];
  if (added instanceof HTMLElement) {
    rowToFocus = undefined;
    added.focus();
  }
  $("more").hidden = rows.length === total || rows.length === MAX_ROWS;
  setText("generators-count", total ? `${count(rows.length)} of ${count(total)}, the most urgent first` : "");
  setText("generators-none", contains && total === 0 ? `No name contains “${contains}”.` : "");
  setProse("generators-note", note());
}

function showFewRows() {
  rowsWanted = FIRST_ROWS;
  rowToFocus = undefined;
}

export function resetFilter() {
  filter.value = "";
  showFewRows();
}

filter.addEventListener("input", () => {
  showFewRows();
  generators.start();
});

$("more").addEventListener("click", () => {
  rowToFocus = $("generators").children.length;
  rowsWanted = Math.min(rowsWanted + MORE_ROWS, MAX_ROWS);
  generators.start();
});
