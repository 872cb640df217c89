// Numbers, times and messages as people read them.

/** @typedef {keyof NOUNS} Kind */
export const NOUNS = { sequences: "sequence", codespaces: "code space", snowflakes: "snowflake" };

const DAY = 24 * 60 * 60;
const YEAR = 365.25 * DAY;

/** @type {[number, string][]} */
const LARGE_NUMBERS = [[1e18, "quintillion"], [1e15, "quadrillion"], [1e12, "trillion"], [1e9, "billion"]];
/** @type {[number, string][]} */
const UNITS = [[YEAR, "years"], [YEAR / 12, "months"], [DAY, "days"], [3600, "hours"], [60, "minutes"]];

/** @param {string | number} digits */
export function count(digits) {
  const n = Number(digits);
  const large = LARGE_NUMBERS.find(([size]) => n >= size);
  return large ? `${Math.floor(n / large[0] * 10) / 10} ${large[1]}` : n.toLocaleString("en");
}

/** Rounds down, so only what is used up shows 100%. @param {number} share from 0 to 1 */
export function percent(share) {
  const tenths = Math.floor(share * 1000);
  return share > 0 && tenths === 0 ? "<0.1%" : `${(tenths / 10).toFixed(1)}%`;
}

/** Uses the largest unit that fits twice. @param {number} seconds */
export function duration(seconds) {
  if (seconds > 100 * YEAR) return "over 100 years";
  const [size, unit] = UNITS.find(([size]) => seconds >= 2 * size) ?? [1, "s"];
  return `${Math.floor(Math.max(seconds, 0) / size)} ${unit}`;
}

/** @param {number} unixMS by the browser's clock */
export const ago = (unixMS) => `${duration((Date.now() - unixMS) / 1000)} ago`;

/** @param {string} message one of the API's, which start in lower case and have no full stop */
export const sentence = (message) => `${message.replace(/^[a-z]+(?=[ :])/, (word) => word.charAt(0).toUpperCase() + word.slice(1))}.`;
