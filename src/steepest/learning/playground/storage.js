// What the tab remembers across a reload. Browsers forget it when the tab is closed.

// Pages that are opened from disk share their storage, so each has keys of its own.
const keyOf = (name) => `steepest ${location.pathname} ${name}`;

/** Storage may be full or switched off. The address then still holds the points on show. */
export function remember(name, value) {
  try {
    window.sessionStorage.removeItem(keyOf(name));
    window.sessionStorage.setItem(keyOf(name), JSON.stringify(value));
    return true;
  } catch {
    return false;
  }
}

export function recall(name) {
  try {
    return JSON.parse(window.sessionStorage.getItem(keyOf(name)));
  } catch {
    return null;
  }
}
