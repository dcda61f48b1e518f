// Keeps the browser's address, and its Back button, in step with the page.
//
// What must outlast a reload, but not be shared in a link, goes in the history beside the address.
// On a page opened from disk, Chromium's sessionStorage now and then loses what it was given.

// Safari allows only 100 changes in 30 seconds. So after a burst, they are made with a pause in ms.
const BURST = 25;
const PAUSE = 500;

export class AddressBar {
  /** `onVisit` is called with each address that the user goes to. */
  constructor(onVisit) {
    this.hash = location.hash;
    this.kept = history.state ?? {};
    this.isBehind = false;
    this.allowance = BURST;
    window.setInterval(() => {
      this.allowance = Math.min(BURST, this.allowance + 1);
      this.writeIfAllowed();
    }, PAUSE);
    window.onpopstate = () => {
      this.hash = location.hash;
      this.writeSoon(); // That page of the history has an older table, or none.
      onVisit(location.hash);
    };
  }

  keep(values) {
    this.kept = { ...this.kept, ...values };
    this.writeSoon();
  }

  replace(hash) {
    if (hash !== this.hash) this.writeSoon();
    this.hash = hash;
  }

  /** Goes to a new page of the history, so that Back returns to the present one. */
  push(hash) {
    if (hash === this.hash) return;
    if (this.isBehind) this.write();
    history.pushState(null, "", hash);
    this.hash = hash;
    this.writeSoon();
  }

  /** All that one event changes is written together, when it ends. */
  writeSoon() {
    this.isBehind = true;
    window.queueMicrotask(() => this.writeIfAllowed());
  }

  writeIfAllowed() {
    if (this.isBehind && this.allowance > 0) this.write();
  }

  write() {
    this.isBehind = false;
    this.allowance -= 1;
    try {
      history.replaceState(this.kept, "", this.hash);
    } catch {
      // The history is full. The address alone still holds the points on show.
      history.replaceState(null, "", this.hash);
    }
  }
}
