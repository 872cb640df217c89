// Whatever comes from the API enters the page as text, through element().

/**
 * @typedef {{name: string, role: string, leader: string, term: number, applied_index: number, drill?: boolean}} Status
 * @typedef {{name: string, http_addr: string, role: string, health: string, lag: number, clock_skew_ms: number, version: string}} Member
 * @typedef {{nodes: Member[], leader: string, voters: number, failures_to_spare: number, warnings: string[]}} Cluster
 * @typedef {{name: string, retired: boolean, frozen?: boolean}} Generator
 * @typedef {Generator & {start: string, step: number, partitioned: boolean, partitions: number, used: string, remaining: string}} Sequence
 * @typedef {Generator & {alphabet?: string, characters?: string, length: number, used: string, remaining: string}} CodeSpace
 * @typedef {Generator & {layout: string, epoch: string, expires: string}} Snowflake
 * @typedef {{definition: string, used: string, left: string, full: number}} Usage
 */

const NODES_EVERY_MS = 1000;
const GENERATORS_EVERY_MS = 3000;
const TIMEOUT_MS = 7000; // a node may take five seconds to wait out an election
const PAGE_SIZE = 50;

let token = sessionStorage.getItem("token") ?? "";
let pagesWanted = 1;
/** @type {Member[]} the other nodes, as last seen */
let others = [];

/** @param {string} id */
const $ = (id) => document.getElementById(id);

/** @param {string} tag @param {string} className @param {...(Node|string|number)} children */
function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

/** Leaves what is unchanged alone, so that a selection outlives a refresh.
 * @param {Element} parent @param {Element[]} children */
function fill(parent, children) {
  children.forEach((child, i) => {
    const old = parent.children[i];
    if (!old) parent.append(child);
    else if (!old.isEqualNode(child)) old.replaceWith(child);
  });
  while (parent.children.length > children.length) parent.lastElementChild.remove();
}

/** @param {[string, string|number][]} pairs */
const definitions = (pairs) => pairs.map(([term, value]) => element("div", "", element("dt", "", term), element("dd", "", value)));

class Refusal extends Error {
  /** @param {number} status @param {string} detail */
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }
}

/** @param {string} path below /v1 */
async function get(path) {
  const sent = token;
  const response = await fetch(`v1/${path}`, {
    headers: sent ? { Authorization: `Bearer ${sent}` } : {},
    cache: "no-store",
    signal: AbortSignal.timeout(TIMEOUT_MS),
  });
  const body = await response.json();
  if (response.ok) return body;
  if (response.status === 401 && sent === token) askForToken(sent ? "That token is not valid." : "");
  throw new Refusal(response.status, body.detail);
}

// The token

/** @param {string} value */
function setToken(value) {
  token = value;
  sessionStorage.setItem("token", value);
  $("forget").hidden = !value;
}

/** @param {string} complaint */
function askForToken(complaint) {
  setToken("");
  setVerdict("", "Locked");
  if (complaint) $("login-error").textContent = complaint;
  $("cluster").hidden = true;
  $("login").hidden = false;
  $("token").focus();
}

$("login").addEventListener("submit", (event) => {
  event.preventDefault();
  const typed = $("token").value.trim().replace(/^bearer\s+/i, "");
  if (!/^[!-~]+$/.test(typed)) return askForToken("That token is not valid.");
  setToken(typed);
  $("token").value = $("login-error").textContent = "";
  $("login").hidden = true;
  refreshNodes();
  refreshGenerators();
});

$("forget").addEventListener("click", () => {
  setToken("");
  location.reload();
});

// The nodes

/** @param {string} tone @param {string} text */
function setVerdict(tone, text) {
  $("verdict").className = `pill ${tone}`;
  if ($("verdict").textContent !== text) $("verdict").textContent = text;
  document.title = `${text} · ticketd`;
}

/** @param {Status} status @param {Cluster} cluster @returns {[string, string]} */
function verdict(status, cluster) {
  if (status.role === "waiting") return ["warn", "Waiting for a cluster"];
  if (status.role === "removed") return ["bad", "Removed"];
  if (status.role === "stopped") return ["bad", "Stopped"];
  if (!cluster.leader) return ["bad", "No leader"];
  return cluster.nodes.every((node) => node.health === "alive") ? ["good", "Healthy"] : ["warn", "Degraded"];
}

/** @param {Member} node */
function nodeRow(node) {
  const alive = node.health === "alive";
  return element("tr", "",
    element("td", "name", node.name),
    element("td", "", element("span", node.role === "leader" ? "pill accent" : "pill", node.role)),
    element("td", alive ? "dot good" : node.health === "left" ? "dot warn" : "dot bad", node.health),
    element("td", "number", alive ? node.lag.toLocaleString("en") : "–"),
    element("td", "number", alive ? `${node.clock_skew_ms > 0 ? "+" : ""}${node.clock_skew_ms} ms` : "–"),
    element("td", "mono", node.http_addr),
    element("td", "quiet", node.version));
}

/** @param {Status} status @param {Cluster} cluster */
function showNodes(status, cluster) {
  const [tone, text] = verdict(status, cluster);
  setVerdict(tone, status.drill ? `Drill: ${text}` : text);
  $("source").textContent = `Live from ${status.name}`;
  fill($("notices"), (cluster.warnings ?? []).map((text) => element("p", "notice warn", text)));
  fill($("figures"), definitions([
    ["Leader", cluster.leader || "none"],
    ["Voters", cluster.voters],
    ["Failures to spare", cluster.failures_to_spare],
    ["Term", status.term.toLocaleString("en")],
    ["Log entries applied", status.applied_index.toLocaleString("en")],
  ]));
  fill($("nodes"), cluster.nodes.map(nodeRow));
  others = cluster.nodes.filter((node) => node.name !== status.name && node.health === "alive");
}

/** The page may call only the node that served it, so it links to the others.
 * @param {Error} error */
function showSilence(error) {
  const text = error instanceof Refusal ? `This node refuses: ${error.message}.` : "This node does not answer. What you see is its last word.";
  const links = others.map((node) =>
    Object.assign(element("a", "", `Open ${node.name}`), { href: `${location.protocol}//${node.http_addr.replace(/^https?:\/\//, "")}/` }));
  setVerdict("bad", "No answer");
  $("source").textContent = "";
  fill($("notices"), [element("p", "notice bad", text, ...links)]);
}

async function refreshNodes() {
  let failure;
  try {
    showNodes(...await Promise.all([get("status"), get("nodes")]));
  } catch (error) {
    failure = error;
  }
  if (failure?.status === 401 || !$("login").hidden) return;
  const forbidden = failure?.status === 403;
  if (forbidden) {
    setVerdict("", "Generators only");
    fill($("notices"), [element("p", "notice", `The nodes are not shown: ${failure.message}.`)]);
  } else if (failure) {
    showSilence(failure);
  }
  $("nodes-card").hidden = forbidden;
  for (const id of ["figures", "nodes-card"]) $(id).classList.toggle("stale", Boolean(failure));
  $("cluster").hidden = false;
}

// The generators

/** @param {string} digits */
function count(digits) {
  const n = Number(digits);
  if (n < 1e9) return n.toLocaleString("en");
  const [unit, word] = [[1e18, "quintillion"], [1e15, "quadrillion"], [1e12, "trillion"], [1e9, "billion"]].find(([size]) => n >= size);
  return `${Math.floor(n / unit * 10) / 10} ${word}`;
}

/** @param {{used: string, remaining: string}} generator */
function counted({ used, remaining }) {
  const full = remaining === "0" ? 1 : Math.min(Number(used) / (Number(used) + Number(remaining)), 1 - Number.EPSILON);
  return { used: count(used), left: count(remaining), full };
}

/** @type {{route: string, noun: string, usage: (generator: Sequence & CodeSpace & Snowflake) => Usage}[]} */
const KINDS = [
  {
    route: "sequences",
    noun: "sequence",
    usage: (g) => ({ definition: `from ${g.start}, step ${g.step}${g.partitioned ? `, partitions: ${count(g.partitions)}` : ""}`, ...counted(g) }),
  },
  {
    route: "codespaces",
    noun: "code space",
    usage: (g) => ({ definition: `${g.alphabet || g.characters}, length ${g.length}`, ...counted(g) }),
  },
  {
    route: "snowflakes",
    noun: "snowflake",
    // What a snowflake uses up is time.
    usage: (g) => ({
      definition: g.layout,
      used: `since ${g.epoch.split("T")[0]}`,
      left: `until ${g.expires.split("T")[0]}`,
      full: Math.min(1, (Date.now() - Date.parse(g.epoch)) / (Date.parse(g.expires) - Date.parse(g.epoch))) || 0,
    }),
  },
];

/** @param {string} noun @param {Generator} generator @param {Usage} usage */
function generatorRow(noun, generator, { definition, used, left, full }) {
  const percent = Math.floor(full * 1000) / 10; // so only what is used up shows 100
  const level = element("div", full >= 0.9 ? "bad" : full >= 0.75 ? "warn" : "accent");
  level.style.width = `${full > 0 ? Math.max(percent, 2) : 0}%`;
  const state = generator.retired ? "retired" : generator.frozen ? "frozen" : full === 1 ? "exhausted" : "";
  return element("tr", "",
    element("td", "name", generator.name, state && element("span", generator.retired ? "pill" : "pill warn", state)),
    element("td", "", noun),
    element("td", "quiet", definition),
    element("td", "number", used),
    element("td", "number", left),
    element("td", "", element("div", "bar", level)),
    element("td", "number", full > 0 && percent === 0 ? "<0.1%" : `${percent.toFixed(1)}%`));
}

/** @param {string} route @returns {Promise<{generators: Generator[], more: boolean}>} */
async function list(route) {
  const generators = [];
  let next = "";
  for (let i = 0; i < pagesWanted && (i === 0 || next); i++) {
    const page = await get(`${route}?limit=${PAGE_SIZE}${next && `&page=${encodeURIComponent(next)}`}`);
    generators.push(...page[route]);
    next = page.next_page ?? "";
  }
  return { generators, more: next !== "" };
}

async function refreshGenerators() {
  try {
    const lists = await Promise.all(KINDS.map((kind) => list(kind.route)));
    const rows = KINDS.flatMap((kind, i) => lists[i].generators.map((g) => generatorRow(kind.noun, g, kind.usage(g))));
    const snowflakes = lists[KINDS.findIndex((kind) => kind.route === "snowflakes")].generators;
    fill($("generators"), rows);
    fill($("snowflakes"), snowflakes.map((g) => new Option(g.name, `snowflakes/${g.name}`)));
    $("more").hidden = !lists.some((one) => one.more);
    $("generators-note").textContent = rows.length ? "" : "There are none yet. Try: ticketd sequence create orders";
    $("generators").classList.remove("stale");
  } catch (error) {
    $("generators-note").textContent = error instanceof Refusal && error.status !== 401 ? `Not up to date: ${error.message}.` : "";
    $("generators").classList.add("stale");
  }
}

$("more").addEventListener("click", () => {
  pagesWanted++;
  refreshGenerators();
});

// The decoder

$("decode").addEventListener("submit", async (event) => {
  event.preventDefault();
  const value = encodeURIComponent($("value").value.trim());
  const layout = $("layout").value;
  let pairs = [];
  let complaint = "";
  try {
    const id = await get(layout.startsWith("snowflakes/") ? `${layout}/ids/${value}` : `decode/${value}${layout && `?layout=${layout}`}`);
    pairs = [["format", id.format ?? "snowflake"], ["time", id.time ?? "none"], ...Object.entries(id.fields ?? {})];
  } catch (error) {
    complaint = error instanceof Refusal ? error.message : "This node does not answer.";
  }
  fill($("decoded"), definitions(pairs));
  $("decode-error").textContent = complaint;
});

/** @param {() => Promise<void>} refresh @param {number} everyMS */
async function poll(refresh, everyMS) {
  for (;;) {
    if ($("login").hidden && !document.hidden) await refresh();
    await new Promise((resolve) => setTimeout(resolve, everyMS));
  }
}

setToken(token);
poll(refreshNodes, NODES_EVERY_MS);
poll(refreshGenerators, GENERATORS_EVERY_MS);
