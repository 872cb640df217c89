// Signs in, and puts the page together from its feeds: the verdict and what needs attention come first.

import { Refusal, refused, setToken, token } from "./api.js";
import { archive, archiveFigures, archiveNotices, showArchive } from "./archive.js";
import { clearDecoder } from "./decoder.js";
import { $, element, fill, find, notice, setText } from "./dom.js";
import { feeds } from "./feed.js";
import { generatorNotices, generators, resetFilter, showGenerators } from "./generators.js";
import { linksToOthers, nodeFigures, nodeNotices, nodeVerdict, nodes, showNodes } from "./nodes.js";
import { ago, sentence } from "./words.js";

/**
 * @import {Notice, Tone} from "./dom.js"
 * @typedef {{verdict: [Tone, string], notice: Notice}} Outage why the page has no news
 */

const FEEDS = [nodes, generators, archive];
const tokenInput = find("token", HTMLInputElement);

/** The feed that tells whether this node answers. */
const pulse = () => (nodes.forbidden ? generators : nodes);

/** @returns {Outage | undefined} */
function outage() {
  const { value, error, stale } = pulse();
  if (error instanceof Refusal && error.code === "no_quorum") {
    const text = nodes.forbidden
      ? "This node cannot reach a majority of the voters. `ticketd status` says what to do."
      : "This node cannot reach a majority of the voters, so it cannot check this token. Its admin token works without them, and shows what to do.";
    return { verdict: ["bad", "No majority"], notice: notice("bad", text) };
  }
  if (error instanceof Refusal) return { verdict: ["bad", "Refused"], notice: { tone: "bad", content: [`This node refuses: ${error.message}.`] } };
  if (!value && !error) return { verdict: ["", "Connecting"], notice: notice("", token() ? "Checking the token…" : "Waiting for this node…") };
  if (!stale) return undefined;
  const text = `This node does not answer.${value ? " What you see is the last that it said." : ""}`;
  return { verdict: ["bad", "No answer"], notice: { tone: "bad", content: [text, ...linksToOthers()] } };
}

/** @param {Notice[]} notices the most urgent first @returns {[Tone, string]} */
function verdict([first]) {
  const ofNodes = nodes.value && nodeVerdict(nodes.value);
  if (ofNodes) return ofNodes;
  if (first) return [first.tone, "Needs attention"];
  if (nodes.forbidden) return ["", "Generators only"];
  // The cluster is not called healthy on its nodes alone.
  return generators.value && !generators.error ? ["good", "Healthy"] : ["", "Nodes are healthy"];
}

/** @param {Tone} tone @param {string} text */
function showVerdict(tone, text) {
  $("verdict").className = `pill ${tone}`;
  setText("verdict", nodes.value?.self.drill ? `Drill: ${text}` : text);
  document.title = `${$("verdict").textContent} · ticketd`;
}

function show() {
  const down = outage();
  const notices = [...nodeNotices(), ...archiveNotices(), ...generatorNotices()].sort((a, b) => Number(b.tone === "bad") - Number(a.tone === "bad"));
  if ($("login").hidden) showVerdict(...(down?.verdict ?? verdict(notices)));
  else showVerdict("", "Locked");
  fill($("notices"), (down ? [down.notice, ...notices] : notices).map(({ tone, content }) => element("p", `notice ${tone}`, ...content)));
  setText("source", pulse().value ? `${nodes.value ? `From ${nodes.value.self.name}, updated` : "Updated"} ${ago(pulse().loadedMS)}` : "");
  setText("withheld", nodes.forbidden && !generators.forbidden ? `The nodes are not shown: ${nodes.error?.message}.` : "");
  $("forget").hidden = !token();
  $("generators-card").hidden = $("decode").hidden = !pulse().value;
  fill($("figures"), [...nodeFigures(), ...archiveFigures()]);
  showGenerators();
  showNodes();
  showArchive();
}

/** Forgets the token and all that it has shown, and asks for another. @param {string} complaint */
function lock(complaint) {
  setToken("");
  FEEDS.forEach((feed) => feed.clear());
  clearDecoder();
  resetFilter();
  setText("login-error", complaint);
  $("cluster").hidden = true;
  $("login").hidden = false;
  show();
  tokenInput.focus();
}

function start() {
  $("login").hidden = true;
  $("cluster").hidden = false;
  FEEDS.forEach((feed) => feed.start());
  show();
}

$("login").addEventListener("submit", (event) => {
  event.preventDefault();
  const typed = tokenInput.value.trim().replace(/^bearer\s+/i, "");
  if (!/^[!-~]+$/.test(typed)) return lock("That token is not valid.");
  setToken(typed);
  tokenInput.value = "";
  start();
  $("cluster").focus({ preventScroll: true });
});

$("forget").addEventListener("click", () => lock(""));

feeds.addEventListener("change", () => {
  const refusal = FEEDS.map((feed) => feed.error).find((error) => refused(error, 401));
  if (refusal) lock(token() ? sentence(refusal.message) : "");
  else show();
});

// A browser may freeze a hidden tab, whose title would then vouch for a cluster that it no longer sees.
document.addEventListener("freeze", () => showVerdict("", "Paused"));
setInterval(show, 500); // ages go on without news
start();
