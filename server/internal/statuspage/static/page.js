// Signs in, and puts the page together from its feeds: the verdict and what needs attention come first.

import { Refusal, refused, setToken, token } from "./api.js";
import { archive, archiveFigures, archiveNotices, showArchive } from "./archive.js";
import { $, element, fill, find, notice, setProse, setText } from "./dom.js";
import { feeds } from "./feed.js";
import { generators, resetFilter, showGenerators } from "./generators.js";
import { clearIdentifier } from "./identify.js";
import { linksToOthers, nodeFigures, nodeNotices, nodeVerdict, nodes, showNodes } from "./nodes.js";
import { troubleNotices, troubles } from "./troubles.js";
import { ago, sentence } from "./words.js";

/**
 * @import {Notice, Tone} from "./dom.js"
 * @typedef {{verdict: [Tone, string], notice: Notice, cause?: string}} Outage why the page has no news, or the cluster issues nothing
 */

const FEEDS = [nodes, troubles, generators, archive];
const tokenInput = find("token", HTMLInputElement);

/** The feed that tells whether this node answers. */
const pulse = () => (nodes.forbidden ? troubles : nodes);

/** Leaves out that a token could not be checked, which is the least of it. @param {Refusal} refusal */
const causeOf = (refusal) => refusal.message.replace(/^only the leader can vouch for this token, and /, "");

/** A cluster that issues nothing refuses most tokens outright, and refuses every token its troubles. @returns {Outage | undefined} */
function standstill() {
  const refusal = [nodes.error, troubles.error].find((error) => error instanceof Refusal && error.code === "archive_behind");
  if (!(refusal instanceof Refusal)) return undefined;
  const cause = causeOf(refusal);
  return { verdict: ["bad", "Issuing nothing"], notice: notice("bad", sentence(cause)), cause };
}

/** @returns {Outage | undefined} */
function outage() {
  const { value, error, stale } = pulse();
  if (error instanceof Refusal && /^this node (has stopped|was removed)/.test(causeOf(error))) {
    return { verdict: ["bad", "Out of service"], notice: notice("bad", sentence(causeOf(error))) };
  }
  if (error instanceof Refusal && error.code === "no_quorum") {
    const text = nodes.forbidden
      ? "This node cannot reach a majority of the voters. `ticketd status` says what to do."
      : "This node cannot reach a majority of the voters, so it cannot check this token. Its admin token works without them, and shows what to do.";
    return { verdict: ["bad", "No majority"], notice: notice("bad", text) };
  }
  if (error instanceof Refusal) {
    return standstill() ?? { verdict: ["bad", "Refused"], notice: notice("bad", `This node refuses: ${error.message}.`) };
  }
  if (!value && !error) return { verdict: ["", "Connecting"], notice: notice("", token() ? "Checking the token…" : "Waiting for this node…") };
  if (!stale) return standstill();
  const text = `This node does not answer.${value ? " What you see is the last that it said." : ""}`;
  return { verdict: ["bad", "No answer"], notice: { tone: "bad", content: [text, ...linksToOthers()] } };
}

/** @param {Notice[]} notices the most urgent first @returns {[Tone, string]} */
function verdict([first]) {
  const ofNodes = nodes.value && nodeVerdict(nodes.value);
  if (first?.tone === "bad" && ofNodes?.[0] !== "bad") return ["bad", "Needs attention now"];
  if (ofNodes) return ofNodes;
  if (first) return [first.tone, "Needs attention"];
  if (nodes.forbidden) return ["", "Generators only"];
  // The cluster is not called healthy on its nodes alone.
  return troubles.value && !troubles.error ? ["good", "Healthy"] : ["", "Nodes are healthy"];
}

/** @param {Tone} tone @param {string} text */
function showVerdict(tone, text) {
  $("verdict").className = `pill ${tone}`;
  setText("verdict", nodes.value?.self.drill ? `Drill: ${text}` : text);
  document.title = `${$("verdict").textContent} · ticketd`;
}

function show() {
  const down = outage();
  const notices = [...nodeNotices(down?.cause), ...archiveNotices(), ...troubleNotices(nodes.value?.warnings ?? [])];
  notices.sort((a, b) => Number(b.tone === "bad") - Number(a.tone === "bad"));
  if ($("login").hidden) showVerdict(...(down?.verdict ?? verdict(notices)));
  else showVerdict("", "Locked");
  fill($("notices"), (down ? [down.notice, ...notices] : notices).map(({ tone, content }) => element("p", `notice ${tone}`, ...content)));
  setText("source", pulse().value ? `${nodes.value ? `From ${nodes.value.self.name}, updated` : "Updated"} ${ago(pulse().loadedMS)}` : "");
  setProse("withheld", nodes.forbidden && !generators.forbidden ? `The nodes are not shown: ${nodes.error?.message}.` : "");
  $("forget").hidden = !token();
  $("generators-card").hidden = $("identify").hidden = !pulse().value;
  fill($("figures"), [...nodeFigures(), ...archiveFigures()]);
  showGenerators();
  showNodes();
  showArchive();
}

/** Forgets the token and all that it has shown, and asks for another. @param {string} complaint */
function lock(complaint) {
  setToken("");
  FEEDS.forEach((feed) => feed.clear());
  clearIdentifier();
  resetFilter();
  setProse("login-error", complaint);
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
