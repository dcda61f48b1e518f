// Tells taps and drags on a chart from swipes, which are left to scroll the page.

const SLACK = 4; // A hand moves by up to this many pixels during a click.

/**
 * Calls the handlers with the values under the pointer. A mouse `grab`s where it is pressed, and then
 * `drag`s and `drop`s. A finger grabs only when it is lifted from a tap, and drags only what `isHeld`.
 */
export function watchPointer(chart, { grab, drag, drop = () => {}, isHeld = () => false }) {
  const { element: area } = chart;
  let press = null;
  // Only this event can stop the browser from scrolling, and it follows the pointer's own.
  area.addEventListener("touchstart", (event) => press?.drags && event.preventDefault(), { passive: false });
  area.onpointerdown = (event) => {
    if (event.button !== 0 || !event.isPrimary) return;
    const isFinger = event.pointerType !== "mouse";
    const drags = !isFinger || isHeld(chart.valuesUnder(event));
    press = { x: event.clientX, y: event.clientY, isFinger, drags, hasMoved: false };
    area.setPointerCapture(event.pointerId);
    if (!isFinger) grab(chart.valuesUnder(event), false);
  };
  area.onpointermove = (event) => {
    if (!press || !event.isPrimary) return;
    press.hasMoved ||= Math.hypot(event.clientX - press.x, event.clientY - press.y) > SLACK * (press.isFinger ? 2 : 1);
    if (press.hasMoved && press.drags) drag(chart.valuesUnder(event));
  };
  area.onpointerup = (event) => {
    if (press?.isFinger && !press.hasMoved) grab(chart.valuesUnder(event), true);
    if (press?.hasMoved && press.drags) drop();
    press = null;
  };
  area.onpointercancel = () => (press = null);
}
