// The form that decodes an ID.

import { get, reason } from "./api.js";
import { $, figure, fill, find, setText } from "./dom.js";
import { sentence } from "./words.js";

/** @typedef {{format: string, time?: string, prefix?: string, fields: Record<string, number>}} Decoded */

const OWN = "snowflakes/"; // starts the choice of one of this cluster's snowflakes
const NUMBER = /^["']?\d{1,20}["']?$/; // longer ones may be ObjectIDs or ULIDs

const input = find("value", HTMLInputElement);
const layout = find("layout", HTMLSelectElement);
let decoding = new AbortController();
let listing = new AbortController();

/** Offers this cluster's snowflakes, and keeps the one that is chosen. @param {AbortSignal} signal */
async function listSnowflakes(signal) {
  /** @type {{snowflakes: {name: string}[]}} */
  const { snowflakes } = await get("snowflakes?limit=1000", signal);
  const chosen = layout.value;
  fill($("snowflakes"), snowflakes.map(({ name }) => new Option(name, OWN + name)));
  layout.value = chosen;
  return snowflakes.map(({ name }) => name);
}

/** A number does not say how its bits are split, and another's layout would give a wrong date.
 * @param {string} number @param {AbortSignal} signal @returns {Promise<Element[] | string>} */
async function decodeSnowflake(number, signal) {
  let choice = layout.value;
  if (!choice) {
    const names = await listSnowflakes(signal);
    if (names.length !== 1) return "A number does not say which snowflake made it. Choose that one from the list.";
    choice = OWN + names[0];
  }
  const own = choice.startsWith(OWN);
  const id = await get(own ? `${choice}/ids/${number}` : `decode/${number}?layout=${choice}`, signal);
  return [figure("read as", own ? choice.slice(OWN.length) : `an ID of ${choice}`), ...figures(id)];
}

/** @param {string} text @param {AbortSignal} signal @returns {Promise<Element[] | string>} the result, or a complaint */
async function decode(text, signal) {
  // In a URL these would not be a path's last segment.
  if (["", ".", ".."].includes(text)) return "That is not an ID. Enter a UUID, ULID, TypeID, ObjectID or snowflake.";
  if (NUMBER.test(text)) return decodeSnowflake(encodeURIComponent(text), signal);
  return figures(await get(`decode/${encodeURIComponent(text)}`, signal));
}

/** @param {Decoded} id */
function figures({ format, time = "none", prefix, fields }) {
  return Object.entries({ format, ...(prefix && { prefix }), time }).concat(Object.entries(fields).map(([name, n]) => [name, String(n)]))
    .map(([name, value]) => figure(name, value));
}

/** @param {Element[] | string} outcome */
function show(outcome) {
  fill($("decoded"), typeof outcome === "string" ? [] : outcome);
  setText("decode-error", typeof outcome === "string" ? outcome : "");
}

/** Forgets all that was asked and answered. */
export function clearDecoder() {
  decoding.abort();
  listing.abort();
  find("decode", HTMLFormElement).reset();
  fill($("snowflakes"), []);
  show([]);
}

$("decode").addEventListener("submit", async (event) => {
  event.preventDefault();
  decoding.abort();
  const { signal } = (decoding = new AbortController());
  show([]);
  const outcome = await decode(input.value.trim(), signal).catch((error) => sentence(reason(error)));
  if (!signal.aborted) show(outcome);
});

// The list is loaded just before it is needed. If that fails it stays as it is, and decoding will say why.
for (const type of ["focusin", "pointerenter"]) {
  $("decode").addEventListener(type, () => {
    listing.abort();
    listing = new AbortController();
    listSnowflakes(listing.signal).catch(() => {});
  });
}
