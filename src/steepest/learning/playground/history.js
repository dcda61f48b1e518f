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
  }

  /** A reload asks for the address as last written, which may be an edit behind. */
  get atOpening() {
    const [visit] = window.performance.getEntriesByType("navigation");
    return (visit?.type === "reload" && recall("address")) || location.hash;
  }

  replace(hash) {
    this.unwritten = hash;
    // What is stored while a page unloads can reach the next one too late, so it is stored at once.
    remember("address", hash);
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
