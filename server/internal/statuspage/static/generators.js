// The generators of all kinds in one table, fullest first.

import { get, reason, token } from "./api.js";
import { $, cell, element, fill, find, notice, setText } from "./dom.js";
import { Feed } from "./feed.js";
import { codeSpaceUsage, fullestFirst, sequenceUsage, snowflakeUsage, urgency } from "./usage.js";
import { ago, count, duration, percent, sentence } from "./words.js";

/**
 * @import {Notice} from "./dom.js"
 * @import {Usage} from "./usage.js"
 * @typedef {{usages: Usage[], total: number}} Listing the fullest, and how many there are in all
 */

const FIRST_ROWS = 10;
const MORE_ROWS = 90;
const MAX_ROWS = 1000;
/** So many of each kind are searched for those that need attention, however few rows are shown. */
const WATCHED = 100;
const MAX_NAMED = 3;
const NAME = /^[A-Za-z0-9][\w.:-]{0,127}$/;

const filter = find("filter", HTMLInputElement);
let rowsWanted = FIRST_ROWS;
/** @type {typeof generators.value} what the table shows; the page is redrawn more often than this changes */
let drawn;

/** Follows next_page, since a page of large definitions ends early.
 * @template G @param {string} kind @param {(generator: G) => Usage} usage @param {string} prefix @param {AbortSignal} signal
 * @returns {Promise<Listing>} */
async function listKind(kind, usage, prefix, signal) {
  const limit = Math.max(rowsWanted, WATCHED);
  const query = new URLSearchParams({ sort: "fullest", limit: String(limit), ...(prefix && { prefix }) });
  const usages = [];
  for (;;) {
    /** @type {Record<string, G[]> & {total: number, next_page?: string}} */
    const page = await get(`${kind}?${query}`, signal);
    usages.push(...(page[kind] ?? []).map(usage));
    if (!page.next_page || usages.length >= rowsWanted) return { usages, total: page.total };
    query.set("page", page.next_page);
  }
}

/** @param {string} prefix @param {AbortSignal} signal @returns {Promise<Listing>} */
async function list(prefix, signal) {
  if (prefix && !NAME.test(prefix)) return { usages: [], total: 0 };
  const kinds = [
    await listKind("sequences", sequenceUsage, prefix, signal),
    await listKind("codespaces", codeSpaceUsage, prefix, signal),
    await listKind("snowflakes", snowflakeUsage, prefix, signal),
  ];
  return { usages: kinds.flatMap((kind) => kind.usages).sort(fullestFirst), total: kinds.reduce((sum, kind) => sum + kind.total, 0) };
}

/** A filter narrows the table, but hides nothing that needs attention. */
export const generators = new Feed(async (signal) => {
  const prefix = filter.value.trim();
  const all = await list("", signal);
  const { usages, total } = prefix ? await list(prefix, signal) : all;
  return { all, prefix, table: { usages: usages.slice(0, rowsWanted), total } };
}, 3000);

/** @param {Usage} usage @returns {Notice} */
function generatorNotice(usage) {
  const { noun, name, share, secondsLeft } = usage;
  const forecast = secondsLeft === undefined ? "" : `, and runs out in ${duration(secondsLeft)}`;
  return { tone: urgency(usage), content: [`The ${noun} `, element("b", "", name), share === 1 ? " has run out." : ` is ${percent(share)} used${forecast}.`] };
}

/** @returns {Notice[]} */
export function generatorNotices() {
  const usages = generators.value?.all.usages ?? [];
  const urgent = ["bad", "warn"].flatMap((tone) => usages.filter((usage) => urgency(usage) === tone));
  const rest = urgent.length > MAX_NAMED ? [notice("warn", `Others that are running out: at least ${count(urgent.length - MAX_NAMED)}.`)] : [];
  return [...urgent.slice(0, MAX_NAMED).map(generatorNotice), ...rest];
}

/** @param {Usage} usage */
function generatorRow(usage) {
  const { name, noun, definition, retired, frozen, share, secondsLeft } = usage;
  const level = element("div", retired ? "" : urgency(usage) || "accent");
  level.style.width = `${share > 0 ? Math.max(Math.floor(share * 100), 2) : 0}%`;
  const state = retired ? "retired" : frozen ? "frozen" : share === 1 ? "exhausted" : "";
  return element("tr", retired ? "retired" : "",
    element("td", "generator",
      element("div", "name", name, " ", state && element("span", retired ? "pill" : "pill warn", state)),
      element("div", "quiet", `${noun} · ${definition}`)),
    element("td", "usage", element("div", "meter", element("div", "bar", level), element("span", "", percent(share)))),
    cell("Used", "number", usage.used),
    cell("Left", "number", usage.left),
    state || secondsLeft === undefined ? cell("Runs out in", "number", "–") : cell("Runs out in", `number ${urgency(usage)}`, duration(secondsLeft)));
}

/** Says why the table is old, empty or cut short. */
function note() {
  const { value, error, stale, loadedMS } = generators;
  if (!value) return error ? sentence(`they cannot be listed: ${reason(error)}`) : "Loading…";
  if (stale) return `Last updated ${ago(loadedMS)}${error ? `: ${reason(error)}` : ""}.`;
  if (value.table.total > MAX_ROWS && rowsWanted === MAX_ROWS) return "Use the filter to see the others.";
  if (value.table.total > 0) return "";
  if (value.prefix) return `No name starts with “${value.prefix}”.`;
  // A token may have no right to create one.
  return token() ? "There are none that this token can see." : "There are none yet. Try: ticketd sequence create orders";
}

export function showGenerators() {
  const { usages: rows = [], total = 0 } = generators.value?.table ?? {};
  if (drawn !== generators.value) fill($("generators"), rows.map(generatorRow));
  drawn = generators.value;
  $("generators").classList.toggle("stale", generators.stale);
  $("generators-table").hidden = rows.length === 0;
  $("more").hidden = rows.length === total || rowsWanted === MAX_ROWS;
  setText("generators-count", total ? `${count(rows.length)} of ${count(total)}, fullest first` : "");
  setText("generators-note", note());
}

export function resetFilter() {
  filter.value = "";
  rowsWanted = FIRST_ROWS;
}

filter.addEventListener("input", () => {
  rowsWanted = FIRST_ROWS;
  generators.start();
});

$("more").addEventListener("click", () => {
  rowsWanted = Math.min(rowsWanted + MORE_ROWS, MAX_ROWS);
  generators.start();
});
