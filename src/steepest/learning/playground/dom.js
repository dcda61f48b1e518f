// Small aids for building the page. All text is set as text, never as HTML.
import { shortened } from "./format.js";

export const byId = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const created = Object.assign(document.createElement(tag), properties);
  created.append(...children);
  return created;
}

/** Changes a menu in place, so that it keeps the keyboard's focus. A choice is a value and its text. */
export function fill(select, choices, chosen) {
  select.replaceChildren(...choices.map(([value, text]) => element("option", { value }, shortened(text, 30))));
  select.value = chosen;
}

/** Shows a message, or hides its place if there is none. A screen reader repeats any that is set again. */
export function say(place, message) {
  if (place.textContent !== message) place.textContent = message;
  place.hidden = message === "";
}

/** Sets one of a pair of menus. If the other has that value already, the two change places. */
export function withChosen(pair, place, value) {
  return pair[1 - place] === value ? pair.toReversed() : pair.with(place, value);
}
