// Builds the page's elements. Whatever comes from the API enters the page as text, through element().

/**
 * @typedef {Node | string} Content
 * @typedef {"" | "good" | "warn" | "bad"} Tone
 * @typedef {{tone: Tone, content: Content[]}} Notice something that needs attention
 */

/** @template {HTMLElement} T @param {string} id @param {new () => T} type @returns {T} */
export function find(id, type) {
  const found = document.getElementById(id);
  if (!(found instanceof type)) throw new Error(`the page has no ${type.name} #${id}`);
  return found;
}

/** @param {string} id */
export const $ = (id) => find(id, HTMLElement);

/** @param {string} tag @param {string} className @param {...Content} children */
export function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

/** A table's cell. On a narrow screen, which has no room for columns, it shows its label.
 * @param {string} label @param {string} className @param {...Content} children */
export function cell(label, className, ...children) {
  const made = element("td", className, ...children);
  made.dataset.label = label;
  return made;
}

/** Keeps the focus where it is. @param {Element} old @param {Element} next */
function replace(old, next) {
  const focused = old === document.activeElement;
  old.replaceWith(next);
  if (focused && next instanceof HTMLElement) next.focus({ preventScroll: true });
}

/** Leaves what is unchanged alone, so that selected text outlives a refresh.
 * @param {Element} parent @param {Element[]} children */
export function fill(parent, children) {
  children.forEach((child, i) => {
    const old = parent.children[i];
    if (!old) parent.append(child);
    else if (!old.isEqualNode(child)) replace(old, child);
  });
  while (parent.children.length > children.length) parent.lastElementChild?.remove();
}

/** Leaves unchanged text alone, so that a screen reader does not repeat it.
 * @param {string} id @param {string} text */
export function setText(id, text) {
  if ($(id).textContent !== text) $(id).textContent = text;
}

/** Sets what stands in backticks as code. It is for messages, and not for users' text, whose backticks must stay.
 * @param {string} message @returns {Content[]} */
export const prose = (message) => message.split(/`([^`]+)`/).map((part, i) => (i % 2 ? element("code", "", part) : part));

/** setText for a message. @param {string} id @param {string} message */
export const setProse = (id, message) => fill($(id), message ? [element("span", "", ...prose(message))] : []);

/** One entry of a dl. @param {string} term @param {string} value @param {Tone} [tone] */
export const figure = (term, value, tone = "") => element("div", tone, element("dt", "", term), element("dd", "", value));

/** @param {Tone} tone @param {string} text a sentence, with `commands` in backticks @returns {Notice} */
export const notice = (tone, text) => ({ tone, content: prose(text) });
