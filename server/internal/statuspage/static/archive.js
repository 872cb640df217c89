// The archive. Its problems reach the page among the cluster's warnings.

import { get, onBrowsersClock } from "./api.js";
import { $, figure, fill, notice } from "./dom.js";
import { Feed } from "./feed.js";
import { ago, count, duration } from "./words.js";

/**
 * @typedef {{name: string, left: string, seconds?: number}} Horizon
 * @typedef {{state: string, enabled: boolean, last_record?: string, last_backup?: string, problems: string[], nearest: Horizon[]}} Archive
 */

/** @type {Feed<Archive>} */
export const archive = new Feed((signal) => get("archive", signal), 5000);

export function archiveNotices() {
  return archive.value?.state === "disabled" ? [notice("warn", "The archive is disabled, so it cannot restore this cluster. `ticketd archive enable` turns it on.")] : [];
}

export function archiveFigures() {
  if (!archive.value) return [];
  const { state, problems } = archive.value;
  if (state === "enabled") return [problems.length ? figure("Archive", "failing", "warn") : figure("Archive", "enabled")];
  return [state === "unused" ? figure("Archive", "none") : figure("Archive", state.replace("_", " "), state === "disabled" ? "warn" : "bad")];
}

/** @param {string | undefined} time */
const age = (time) => (time ? ago(onBrowsersClock(time)) : "never");

/** A generator with no demand is near nothing. @param {Horizon[]} nearest */
function horizonFigures([first]) {
  if (first?.seconds === undefined) return [];
  return [figure("Nearest its horizon", `${first.name}: ${count(first.left)} left, or ${duration(first.seconds)} without the archive`)];
}

export function showArchive() {
  const shown = archive.value?.state === "unused" ? undefined : archive.value;
  $("archive-card").hidden = !shown;
  $("archive").classList.toggle("stale", archive.stale);
  fill($("archive"), shown
    ? [figure("Last record", age(shown.last_record)), figure("Last backup", age(shown.last_backup)), ...horizonFigures(shown.nearest)]
    : []);
}
