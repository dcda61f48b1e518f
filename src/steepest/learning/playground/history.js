// Keeps the browser's address, and its Back button, in step with the page.
import { recall, remember } from "./storage.js";

const PAUSE = 350; // Browsers refuse to change the address much more often than once in this many ms.

export class AddressBar {
  /** `onVisit` is called with each address that the user goes to. */
  constructor(onVisit) {
    this.unwritten = null;
    this.timer = null;
    window.onpopstate = () => {
      this.unwritten = null;
      onVisit(location.hash);
    };
    // It is too late to change the address that a reload asks for, so the next page is told of the newer one.
    window.onpagehide = () => remember("address", { written: location.hash, unwritten: this.unwritten });
  }

  get atOpening() {
    const last = recall("address");
    remember("address", null);
    // The old page's timer may have changed its address after the reload had asked for the one before.
    const isReload = window.performance.getEntriesByType("navigation")[0]?.type === "reload";
    const isSamePage = last && (isReload || last.written === location.hash);
    return isSamePage ? last.unwritten || last.written : location.hash;
  }

  replace(hash) {
    this.unwritten = hash;
    if (this.timer === null) this.writeAndPause();
  }

  /** Goes to a new page of the history, so that Back returns to the present one. */
  push(hash) {
    this.write();
    if (hash !== location.hash) history.pushState(null, "", hash);
  }

  write() {
    if (this.unwritten !== null && this.unwritten !== location.hash) history.replaceState(null, "", this.unwritten);
    this.unwritten = null;
  }

  writeAndPause() {
    this.timer = this.unwritten === null ? null : setTimeout(() => this.writeAndPause(), PAUSE);
    this.write();
  }
}
