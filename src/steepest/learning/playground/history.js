// Keeps the browser's address, and its Back button, in step with the page.
import { recall, remember } from "./storage.js";

const PAUSE = 350; // Browsers refuse to change the address much more often than once in this many ms.

export class AddressBar {
  /** `onVisit` is called with each address that the user goes to. */
  constructor(onVisit) {
    this.unwritten = null;
    this.previous = null;
    this.timer = null;
    window.onpopstate = () => {
      this.unwritten = this.previous = null;
      onVisit(location.hash);
    };
    // It is too late to change the address that a reload asks for, so the next page is told of the newer one.
    // Some phones send no beforeunload, and what is stored at pagehide can reach the next page too late.
    window.onbeforeunload = window.onpagehide = () => {
      const previous = this.timer === null ? null : this.previous;
      remember("address", { previous, written: location.hash, unwritten: this.unwritten });
    };
  }

  get atOpening() {
    const last = recall("address");
    remember("address", null);
    // The old page's timer may have changed its address after the reload had asked for the one before.
    const isSamePage = last && [last.written, last.previous].includes(location.hash);
    return isSamePage ? last.unwritten || last.written : location.hash;
  }

  replace(hash) {
    this.unwritten = hash;
    if (this.timer === null) this.writeAndPause();
  }

  /** Goes to a new page of the history, so that Back returns to the present one. */
  push(hash) {
    this.write();
    this.previous = null;
    if (hash !== location.hash) history.pushState(null, "", hash);
  }

  write() {
    if (this.unwritten !== null && this.unwritten !== location.hash) {
      this.previous = location.hash;
      history.replaceState(null, "", this.unwritten);
    }
    this.unwritten = null;
  }

  writeAndPause() {
    this.timer = this.unwritten === null ? null : setTimeout(() => this.writeAndPause(), PAUSE);
    this.write();
  }
}
