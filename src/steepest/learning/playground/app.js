// Joins the controls to the state, and the state to the pictures.
import { addressOf, lessonState, stateIn } from "./address.js";
import { Chart, shown } from "./chart.js";
import { LESSONS } from "./lessons.js";
import { Problem, Run } from "./model.js";
import { element, workings } from "./numbers.js";
import { SAMPLES } from "./samples.js";
import { MOST_POINTS, firstChoice, labelsOf, numericColumns, pointsOf, readTable } from "./tables.js";
import { dataRanges, drawCurve, drawData, drawSurface, surfaceRanges } from "./views.js";

const find = (id) => document.getElementById(id);
const controls = find("settings").elements;
const charts = Object.fromEntries(["data", "surface", "curve"].map((id) => [id, new Chart(find(id))]));
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowDown: [0, -1], ArrowUp: [0, 1] };

let state; // all that the address holds
const view = { axes: [0, 1], picked: -1 }; // and what is worked out from it
let [player, saving] = [null, null];

// From the state to the page.

function fill(select, choices, chosen) {
  select.replaceChildren(...choices.map(([value, text]) => element("option", { value }, text.slice(0, 30))));
  select.value = chosen;
  return select;
}

/** Runs the same number of steps again. While something is dragged, the axes hold still. */
function refit(keepsAxes = false) {
  if (state.data === "own" && !state.own) state.data = "study";
  const data = (view.data = SAMPLES[state.data] ?? state.own);
  if (!data.classes !== (state.model === "linear")) state.model = data.classes ? "logistic" : "linear";
  const mostDegree = data.inputs.length === 1 ? 9 : 4;
  state.degree = Math.min(state.degree, mostDegree);
  const problem = new Problem(state, data);
  const count = problem.names.length;
  view.run = new Run(problem, state.start.length === count ? state.start : Array(count).fill(0));
  view.run.goTo(state.steps);
  if (Math.max(...view.axes) >= count) view.axes = [0, 1];
  if (!keepsAxes) Object.assign(view, { ranges: dataRanges(data), frame: surfaceRanges(view.run, view.axes) });
  showSettings(mostDegree);
  showRate(problem);
  draw();
}

function showSettings(mostDegree) {
  const { data, run } = view;
  const sets = Object.entries(SAMPLES).map(([name, each]) => [name, each.title]);
  fill(controls.data, [...sets, ...(state.own ? [["own", "Your own"]] : [])], state.data);
  fill(controls.degree, Array.from({ length: mostDegree }, (_, k) => [k + 1, String(k + 1)]), state.degree);
  for (const name of ["model", "descent", "penalty"]) controls[name].value = state[name];
  for (const name of ["scale", "shuffle"]) controls[name].checked = state[name];
  controls.shuffle.disabled = state.descent === "batch";
  for (const button of find("lessons").children) button.ariaPressed = String(button.value === state.lesson);
  find("advice").textContent = LESSONS[state.lesson]?.advice ?? "Press Step or Play, or choose a lesson.";

  const marks = data.classes?.map((name, k) => `${"●▲"[k]} ${name.slice(0, 20)}`) ?? [];
  find("key").textContent = marks.join("  ");
  find("adding").hidden = data.inputs.length === 1;
  fill(find("new-class"), [...marks.entries()], find("new-class").value || 1);
  const { names, unseen } = run.problem;
  find("axes").hidden = names.length === 2;
  ["across", "up"].forEach((id, k) => fill(find(id), [...names.entries()], view.axes[k]));
  find("slice").textContent = names.length > 2 ? "a slice at the other weights" : "";
  find("curves").textContent = unseen.length ? "dashed: on unseen points" : "";
}

function showRate(problem) {
  const [slider, limit] = [find("rate"), problem.stableRate()];
  const low = Math.max(-300, Math.floor(Math.min(-3, Math.log10(limit) - 1.5, Math.log10(state.rate))));
  const high = Math.ceil(Math.max(1, Math.log10(state.rate)));
  if (document.activeElement !== slider) Object.assign(slider, { min: low, max: high, value: Math.log10(state.rate) });
  find("rate-value").textContent = slider.ariaValueText = shown(state.rate);
  const share = Math.min(100, (100 * (Math.log10(limit) - slider.min)) / (slider.max - slider.min));
  const isExact = problem.stepsInEpoch === 1 && problem.model.curvature === 1;
  find("unstable").hidden = share === 100;
  find("unstable").style.left = `${share}%`;
  Object.assign(find("limit").style, { left: `${share}%`, transform: `translateX(-${share}%)` });
  find("limit").textContent = Number.isFinite(limit)
    ? `${isExact ? "largest stable rate" : "sure to be stable below"} ${shown(limit, 3)}`
    : "the perceptron cannot blow up";
}

function draw() {
  const { run, data } = view;
  const { problem } = run;
  drawData(charts.data, view);
  drawSurface(charts.surface, view);
  drawCurve(charts.curve, view);
  find("numbers").replaceChildren(...workings(run));
  find("which").textContent = `step ${run.steps + 1}, in epoch ${Math.floor(run.steps / problem.stepsInEpoch) + 1}`;
  const wrong = data.classes ? `, with ${problem.mistakes(run.weights)} of ${data.points.length} points wrong` : "";
  find("status").className = run.hasBlownUp ? "alarm" : "";
  find("status").textContent = run.hasBlownUp
    ? `It blew up by step ${run.steps}. Lower the rate, or scale the columns.`
    : `After ${run.steps} step${run.steps === 1 ? "" : "s"} the loss is ${shown(run.losses.at(-1))}${wrong}.`;
  find("back").disabled = run.steps === 0;
  find("step").disabled = find("play").disabled = !run.canGoOn;
  clearTimeout(saving); // browsers limit how often the address may change
  saving = setTimeout(() => history.replaceState(null, "", addressOf(state)), 150);
}

// Stepping and playing.

function goTo(steps) {
  view.run.goTo(steps);
  state.steps = view.run.steps;
  const isOutside = ([low, high], k) => !(low < view.run.weights[view.axes[k]] && view.run.weights[view.axes[k]] < high);
  if (view.frame.some(isOutside)) view.frame = surfaceRanges(view.run, view.axes);
  draw();
  if (!view.run.canGoOn) setPlaying(false);
}

function setPlaying(isPlaying) {
  clearTimeout(player);
  const tick = () => {
    // It starts slowly enough to follow, and speeds up.
    player = setTimeout(tick, Math.max(30, 320 / (1 + view.run.steps / 5)));
    goTo(view.run.steps + 1 + Math.floor(view.run.steps / 60));
  };
  player = isPlaying ? setTimeout(tick) : null;
  find("play").textContent = isPlaying ? "Pause" : "Play";
  find("status").ariaLive = isPlaying ? "off" : "polite";
}

function begin(fresh) {
  setPlaying(false);
  state = { own: state?.own, ...fresh };
  Object.assign(view, { axes: [0, 1], picked: -1 });
  refit();
}

find("play").onclick = () => setPlaying(!player);
for (const [id, steps] of Object.entries({ step: 1, back: -1, reset: -Infinity })) {
  find(id).onclick = () => {
    setPlaying(false);
    goTo(view.run.steps + steps);
  };
}

// Settings.

find("lessons").append(
  ...Object.entries(LESSONS).map(([value, { title }]) =>
    element("button", { value, onclick: () => begin(lessonState(value)) }, title),
  ),
);
find("settings").onsubmit = (event) => event.preventDefault();
find("settings").oninput = ({ target }) => {
  const { name, type, checked, value } = target;
  if (target.id === "rate") {
    state.rate = Number((10 ** value).toPrecision(3));
    return refit(state.model !== "perceptron");
  }
  state[name] = type === "checkbox" ? checked : ["degree", "penalty"].includes(name) ? Number(value) : value;
  const changesKind = name === "model" && !view.data.classes !== (value === "linear");
  if (changesKind) state.data = value === "linear" ? "noisy" : "overlap";
  if (changesKind || name === "data") Object.assign(state, { lesson: null, start: [], steps: 0 });
  return refit();
};
["across", "up"].forEach((id, k) => {
  find(id).oninput = ({ target }) => {
    if (view.axes[1 - k] === Number(target.value)) view.axes.reverse();
    view.axes[k] = Number(target.value);
    refit();
  };
});

// Points and weights, by pointer and by keyboard.

function editPoints(change) {
  state.own = structuredClone(view.data);
  state.data = "own";
  change(state.own.points);
  refit(true);
}

/** A class stays a class, even where it is drawn upwards. */
function pointAt(values, label) {
  const tidy = values.map((value, j) => {
    const digits = 3 - Math.floor(Math.log10(view.ranges[j][1] - view.ranges[j][0]));
    return Number(value.toFixed(Math.min(100, Math.max(0, digits))));
  });
  if (view.data.inputs.length === 2) return [...tidy, label];
  return view.data.classes ? [tidy[0], Number(tidy[1] > 0.5)] : tidy;
}

function movePicked(values) {
  editPoints((points) => (points[view.picked] = pointAt(values, points[view.picked].at(-1))));
}

function addPoint(point) {
  if (view.data.points.length < MOST_POINTS) editPoints((points) => (view.picked = points.push(point) - 1));
}

function removePicked() {
  if (view.picked < 0 || view.data.points.length <= 2) return;
  editPoints((points) => {
    points.splice(view.picked, 1);
    view.picked = -1;
  });
}

function startFrom(values) {
  setPlaying(false);
  state.start = view.run.weights.map((weight, j) => values[view.axes.indexOf(j)] ?? weight);
  state.steps = 0;
  refit(true);
}

function onDrag(chart, grab, move) {
  chart.element.onpointerdown = (event) => {
    chart.element.setPointerCapture(event.pointerId);
    grab(chart.valuesUnder(event), event.pointerType === "touch" ? 24 : 12);
  };
  chart.element.onpointermove = (event) => {
    if (chart.element.hasPointerCapture(event.pointerId)) move(chart.valuesUnder(event));
  };
}

function nudged(chart, values, [right, up]) {
  const size = ([low, high]) => (high - low) / 50;
  return [values[0] + right * size(chart.across), values[1] + up * size(chart.up)];
}

onDrag(
  charts.data,
  (values, reach) => {
    const chart = charts.data;
    const away = view.data.points.map(([x, y]) =>
      Math.hypot(chart.x(x) - chart.x(values[0]), chart.y(y) - chart.y(values[1])),
    );
    view.picked = away.indexOf(Math.min(...away, reach));
    if (view.picked < 0) addPoint(pointAt(values, Number(find("new-class").value)));
    else draw();
  },
  (values) => view.picked < 0 || movePicked(values),
);
onDrag(charts.surface, startFrom, startFrom);
find("data").ondblclick = removePicked;
find("data").onkeydown = (event) => {
  const point = view.data.points[view.picked];
  if (event.key === " " || (!point && ARROWS[event.key])) {
    view.picked = (view.picked + 1) % view.data.points.length;
    draw();
  } else if (ARROWS[event.key]) movePicked(nudged(charts.data, point, ARROWS[event.key]));
  else if (event.key === "Enter" && point) addPoint([...point]);
  else if (event.key === "Delete" || event.key === "Backspace") removePicked();
  else return;
  event.preventDefault();
};
find("surface").onkeydown = (event) => {
  if (!ARROWS[event.key]) return;
  startFrom(nudged(charts.surface, view.axes.map((j) => view.run.weights[j]), ARROWS[event.key]));
  event.preventDefault();
};

// The learner's own table.

function useTable(table, choice = firstChoice(table)) {
  const { note, ...own } = pointsOf(table, choice);
  const fresh = { ...lessonState(null), own, data: "own", scale: true, rate: 0.3 };
  begin({ ...fresh, model: own.classes && state?.model !== "linear" ? (state?.model ?? "logistic") : "linear" });
  const columns = (places) => places.map((j) => [j, table.names[j]]);
  const chooser = (title, choices, chosen, changed) => {
    const oninput = ({ target }) => reading(() => useTable(table, changed(target.value)));
    return element("label", {}, title, fill(element("select", { oninput }), choices, chosen));
  };
  const numeric = columns(numericColumns(table).filter((j) => j !== choice.target));
  const labels = own.classes ? labelsOf(table, choice.target).slice(0, 200).map((each) => [each, each]) : [];
  find("columns").replaceChildren(
    chooser("Predict", columns([...table.names.keys()]), choice.target, (j) => firstChoice(table, Number(j))),
    ...choice.inputs.map((place, k) =>
      chooser(k ? "and" : "from", numeric, place, (j) => ({ ...choice, inputs: choice.inputs.with(k, Number(j)) })),
    ),
    own.classes ? chooser("Class 1 is", labels, choice.positive, (positive) => ({ ...choice, positive })) : "",
  );
  find("read").textContent = note;
}

function reading(work) {
  try {
    work();
  } catch (error) {
    find("read").textContent = error.message;
  }
}

async function useFile(file) {
  if (!file) return;
  const text = await file.slice(0, 2e7).text();
  reading(() => {
    if (file.size > 2e7) throw new Error("That file is over 20 MB. Give it to `steepest play FILE` instead.");
    useTable(readTable(text));
  });
}

find("pasted").oninput = ({ target }) => reading(() => useTable(readTable(target.value)));
find("file").onchange = ({ target }) => useFile(target.files[0]);
document.ondragover = (event) => event.preventDefault();
document.ondrop = (event) => {
  event.preventDefault();
  useFile(event.dataTransfer.files[0]);
};

// Starting.

window.onhashchange = () => begin(stateIn(location.hash));
window.onresize = draw;
const [shared, builtIn] = [location.hash, JSON.parse(find("table").textContent)];
begin(lessonState("line"));
if (builtIn) reading(() => useTable(builtIn));
if (shared.length > 1) begin(stateIn(shared));
