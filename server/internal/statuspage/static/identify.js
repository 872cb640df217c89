// The box that says what a pasted text is, whether it is mistyped, and who got it. Each question is one request.

import { get, reason } from "./api.js";
import { $, element, figure, fill, find, prose } from "./dom.js";
import { NOUNS, sentence } from "./words.js";

/**
 * @import {Content, Tone} from "./dom.js"
 * @import {Kind} from "./words.js"
 * @typedef {{format: string, time?: string, prefix?: string, fields: Record<string, number>}} Decoded
 * @typedef {{id?: string, canonical?: string, partition?: string, key?: string, skipped?: string, time?: string}} Facts
 * @typedef {Facts & {kind: Kind, name: string, read_as: keyof READINGS, verdict: keyof VERDICTS, typo?: string,
 *   hides_tenant?: boolean, decoded?: Decoded}} Match
 * @typedef {{matches: Match[], more: boolean, limited: boolean, decoded?: Decoded}} Identified
 * @typedef {{results: Element[], hints: Content[], narrow?: boolean}} Answer
 */

const NUMBER = /^["']?\d{1,20}["']?$/; // longer ones may be ObjectIDs or ULIDs

const READINGS = { formatted: "A number", number: "An ID", public_id: "A public ID", code: "A code", alias: "An alias" };

/** Each has a tone, a label, and what it means. @satisfies {Record<string, [Tone, string, string]>} */
const VERDICTS = {
  granted: ["good", "Issued", ""],
  used: ["good", "In use", "It was issued, or else set aside and never handed out. Only a sequence with a ledger records who got it."],
  skipped: ["warn", "Skipped", "The ledger shows that nobody got it from this cluster."],
  unused: ["warn", "Never issued", "It is well formed, but nobody has got it."],
  forgotten: ["", "Forgotten", "Its partition was closed and forgotten. Look in the ledger that was exported then."],
  well_formed: ["", "Well formed", ""],
  mistyped: ["bad", "Mistyped", ""],
};

const text = find("value", HTMLInputElement);
const tenant = find("tenant", HTMLInputElement);
const generator = find("generator", HTMLInputElement);
const layout = find("layout", HTMLSelectElement);
const narrowing = find("narrowing", HTMLDetailsElement);
let asking = new AbortController();

/** @param {Record<string, string | number | undefined>} values those that are undefined are left out */
const figures = (values) => Object.entries(values).flatMap(([name, value]) => (value === undefined ? [] : [figure(name, String(value))]));

/** @param {Decoded} id */
const decodedFigures = ({ format, time = "none", prefix, fields }) => [...figures({ format, prefix, time }), ...figures(fields)];

/** @param {Content[]} heading @param {string} meaning @param {Element[]} facts */
const result = (heading, meaning, facts) =>
  element("div", "result", element("p", "", ...heading), element("p", "quiet", meaning), element("dl", "facts", ...facts));

/** @param {Match} match */
function meaningOf(match) {
  if (match.typo) return sentence(match.typo);
  if (match.hides_tenant) return "Each tenant counts on its own, so any of them may have it. Give the tenant.";
  if (match.decoded) return "It fits this snowflake, which keeps no list of its IDs.";
  return VERDICTS[match.verdict][2];
}

/** @param {Match} match */
function matchResult(match) {
  const [tone, label] = VERDICTS[match.verdict];
  const origin = ` ${READINGS[match.read_as]} of the ${NOUNS[match.kind]} `;
  const { id, canonical, partition, key, skipped, time } = match;
  const facts = figures({ ID: id, "stored as": canonical, partition, "issued to the key": key, "skipped by": skipped, time });
  const heading = [element("span", `pill ${tone}`, label), origin, element("b", "", match.name)];
  return result(heading, meaningOf(match), [...facts, ...(match.decoded ? decodedFigures(match.decoded) : [])]);
}

/** @param {string} typed @param {Identified} identified @returns {Answer} */
function answerOf(typed, { matches, more, limited, decoded }) {
  const results = matches.map(matchResult);
  if (decoded) results.unshift(result(["An ID that needs no generator"], "", decodedFigures(decoded)));
  const narrowed = tenant.value.trim() !== "" || generator.value.trim() !== "";
  const unknownNumber = results.length === 0 && NUMBER.test(typed);
  const hints = [];
  if (results.length === 0) {
    const where = narrowed ? " for that tenant or generator" : "";
    hints.push(`Nothing that this token can see has made “${typed}”${where}. It may be mistyped. `);
  }
  if (unknownNumber) hints.push("For a number of a partition, give that as the tenant. For another service's snowflake, choose that. ");
  if (more) hints.push("There may be others. Give the tenant or the generator. ");
  if (limited && !decoded) hints.push("A monitor token cannot see who got a number, or which codes are in use. An issue token can.");
  return { results, hints, narrow: narrowed || more || unknownNumber || matches.some((match) => match.hides_tenant) };
}

/** @param {string} typed @param {AbortSignal} signal @returns {Promise<Answer>} */
async function ask(typed, signal) {
  if (!typed) return { results: [], hints: ["Paste an invoice number, a coupon or any ID."] };
  if (layout.value && NUMBER.test(typed)) {
    const decoded = await get(`decode/${encodeURIComponent(typed)}?layout=${layout.value}`, signal);
    return { results: [result([`Read as an ID of ${layout.value}`], "", decodedFigures(decoded))], hints: [] };
  }
  const fields = Object.entries({ text: typed, tenant: tenant.value.trim(), generator: generator.value.trim() });
  return answerOf(typed, await get(`identify?${new URLSearchParams(fields.filter(([, value]) => value))}`, signal));
}

/** @param {Answer} answer */
function show({ results, hints, narrow }) {
  fill($("identified"), results);
  $("identify-hints").replaceChildren(...hints);
  if (narrow) narrowing.open = true;
}

/** Forgets all that was asked and answered. */
export function clearIdentifier() {
  asking.abort();
  find("identify", HTMLFormElement).reset();
  show({ results: [], hints: [] });
}

$("identify").addEventListener("submit", async (event) => {
  event.preventDefault();
  asking.abort();
  const { signal } = (asking = new AbortController());
  show({ results: [], hints: ["Looking…"] });
  const answer = await ask(text.value.trim(), signal)
    .catch((error) => ({ results: [], hints: [element("span", "error", ...prose(sentence(reason(error))))] }));
  if (!signal.aborted) show(answer);
});
