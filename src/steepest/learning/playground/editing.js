// Moving the points and the starting weights, by pointer and by keyboard.
import { MOST_POINTS } from "./choice.js";
import { byId } from "./dom.js";
import { watchPointer } from "./gestures.js";

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowDown: [0, -1], ArrowUp: [0, 1] };
const REACH = { mouse: 12, finger: 24 }; // A point is hit from this many pixels away.

function nudged(chart, values, [right, up]) {
  const size = ([low, high]) => (high - low) / 50;
  return [values[0] + right * size(chart.across), values[1] + up * size(chart.up)];
}

/** Rounds to what the chart can show. A class stays a class, even where it is drawn upwards. */
function pointAt({ data, ranges }, values, label) {
  const tidy = values.map((value, j) => {
    const digits = 3 - Math.floor(Math.log10(ranges[j][1] - ranges[j][0]));
    return Number(value.toFixed(Math.min(100, Math.max(0, digits))));
  });
  if (data.inputs.length === 2) return [...tidy, label];
  return data.classes ? [tidy[0], Number(tidy[1] > 0.5)] : tidy;
}

export function letPointsBeEdited(chart, playground) {
  const points = () => playground.view.data.points;
  const picked = () => playground.view.picked;
  const add = (point) => {
    if (points().length < MOST_POINTS) playground.setPoints([...points(), point], points().length);
  };
  const move = (values) => {
    if (picked() < 0) return;
    const moved = pointAt(playground.view, values, points()[picked()].at(-1));
    playground.setPoints(points().with(picked(), moved), picked());
  };
  const remove = () => {
    if (picked() >= 0 && points().length > 2) playground.setPoints(points().toSpliced(picked(), 1), -1);
  };

  let lastHits = [false, false]; // A double-click on an empty place adds a point, and must not then remove it.
  watchPointer(chart, {
    grab(values, isFinger) {
      const distances = points().map((point) => chart.pixelsBetween(point, values));
      const nearest = distances.indexOf(Math.min(...distances, isFinger ? REACH.finger : REACH.mouse));
      lastHits = [lastHits[1], nearest >= 0];
      playground.pick(nearest);
      if (nearest < 0) add(pointAt(playground.view, values, Number(byId("new-class").value)));
    },
    isHeld: (values) => picked() >= 0 && chart.pixelsBetween(points()[picked()], values) < REACH.finger,
    drag: move,
    drop: () => playground.makeRoom(),
  });
  chart.element.ondblclick = () => lastHits[0] && remove();
  byId("remove").onclick = () => {
    remove();
    chart.element.focus({ preventScroll: true });
  };
  chart.element.onkeydown = (event) => {
    const point = points()[picked()];
    if (event.key === " " || (!point && ARROWS[event.key])) playground.pick((picked() + 1) % points().length);
    else if (ARROWS[event.key]) move(nudged(chart, point, ARROWS[event.key]));
    else if (event.key === "Enter" && point) add([...point]);
    else if (event.key === "Delete" || event.key === "Backspace") remove();
    else return;
    event.preventDefault();
  };
  chart.element.onkeyup = (event) => ARROWS[event.key] && playground.makeRoom();
}

export function letStartBeMoved(chart, playground) {
  const startFrom = (values) => playground.startFrom(values);
  watchPointer(chart, { grab: startFrom, drag: startFrom });
  chart.element.onkeydown = (event) => {
    if (!ARROWS[event.key]) return;
    const { axes, run } = playground.view;
    startFrom(nudged(chart, axes.map((j) => run.weights[j]), ARROWS[event.key]));
    event.preventDefault();
  };
}
