// The state of the page, and each thing that the user can do to it.
//
// `state` is what an address can hold. Its `data` names a sample, or else its `own` or its `edited`
// points. Those two outlast any change of lesson. `view` is what is worked out from the state.
import { addressOf, stateIn } from "./address.js";
import { showCaptions } from "./captions.js";
import { Chart, rangeOf } from "./chart.js";
import { halved } from "./choice.js";
import { mostDegree, showControls } from "./controls.js";
import { drawCurve } from "./curve_view.js";
import { dataRanges, drawData } from "./data_view.js";
import { byId, say } from "./dom.js";
import { AddressBar } from "./history.js";
import { DEFAULTS, LESSONS, lessonState } from "./lessons.js";
import { Problem } from "./model.js";
import { Run } from "./run.js";
import { SAMPLES } from "./samples.js";
import { drawSurface, surfaceFrame } from "./surface_view.js";
import { TablePanel } from "./table_panel.js";
import { showWorkings } from "./workings.js";

const FRESH_START = { lesson: null, start: [], steps: 0, axes: DEFAULTS.axes };
// Batch descent on one or two scaled columns is stable at this rate, whatever their units were.
const FOR_ANY_NUMBERS = { ...lessonState(null), scale: true, rate: 0.3 };

/** A classifier is kept if it suits the data, since the user may have chosen it. */
function modelFor(data, model) {
  if (!data.classes) return "linear";
  return model === "linear" ? "logistic" : model;
}

/** Momentum and Adam are shown beside plain descent, at the same rate if that is stable for it. */
function plainRunBeside({ problem, path }, data) {
  if (problem.rule.isPlain) return null;
  const settings = { ...problem.settings, rule: "plain", momentum: 0 };
  const limit = problem.plainStableRate();
  if (settings.rate >= limit) settings.rate = Number((0.9 * limit).toPrecision(2));
  return new Run(new Problem(settings, data), path[0]);
}

export class Playground {
  constructor(excerpt) {
    this.charts = { data: new Chart(byId("data")), surface: new Chart(byId("surface")), curve: new Chart(byId("curve")) };
    this.addressBar = new AddressBar((hash) => this.visit(hash));
    this.state = { ...lessonState("line"), ...this.addressBar.kept.points };
    this.view = { picked: -1 };
    this.player = null;
    this.panel = new TablePanel(excerpt, this.addressBar, (table, isNew) => this.showTable(table, isNew));
  }

  // These go to another page of the browser's history.

  visit(hash) {
    const isBare = hash.length < 2;
    const { state, warning } = stateIn(isBare ? "#lesson=line" : hash);
    const table = isBare ? this.panel.openExcerpt() : null;
    // A link's own points have no choice of columns unless the link gives one.
    const changes = { ...(state.own && { choice: null }), ...state };
    this.begin(table ? { ...FOR_ANY_NUMBERS, ...table, data: "own", model: modelFor(table.own, "linear") } : changes);
    this.panel.restore(this.state.choice);
    say(byId("warning"), warning);
  }

  /** Leaves the present state for the Back button to return to. */
  turnPage(changes) {
    this.addressBar.push(addressOf({ ...this.state, ...changes }));
    say(byId("warning"), "");
  }

  open(changes) {
    this.turnPage(changes);
    this.begin(changes);
  }

  begin(changes) {
    this.setPlaying(false);
    this.view.picked = -1;
    this.change(changes);
  }

  openLesson(lesson) {
    this.open(lessonState(lesson));
  }

  setData(name) {
    const settings = name === "own" ? FOR_ANY_NUMBERS : FRESH_START;
    this.open({ ...settings, data: name, model: modelFor(this.dataNamed(name), this.state.model) });
  }

  /** A sample gives way to one that suits the model, but the user's own points stay. */
  setModel(model) {
    const sample = SAMPLES[this.state.data];
    if (!sample || modelFor(sample, model) === model) this.change({ model });
    else this.open({ ...FRESH_START, model, data: model === "linear" ? "noisy" : "overlap" });
  }

  /** Other columns of the table on show keep the user's settings, and a new table starts afresh. */
  showTable({ own, choice }, isNew) {
    const isOnShow = this.state.data === "own";
    const settings = isNew || !isOnShow ? FOR_ANY_NUMBERS : {};
    const keepsModel = isOnShow && !isNew && !own.classes === !this.state.own.classes;
    const model = keepsModel ? this.state.model : modelFor(own, this.state.model);
    const changes = { ...settings, ...FRESH_START, data: "own", own, choice, model };
    if (isOnShow) this.begin(changes);
    else this.open(changes);
  }

  /** Undoes any edits of the points and of the start. The edited points stay in the menu of data. */
  reset() {
    const { lesson, data, edited } = this.state;
    const changes = { steps: 0, start: lessonState(lesson).start };
    if (data === "edited" && this.dataNamed(edited.original)) this.open({ ...changes, data: edited.original });
    else this.begin(changes);
  }

  // These change the present page. While something is dragged, the axes hold still.

  change(changes) {
    this.refit(changes);
    this.frameCharts();
    this.draw();
  }

  setRate(rate) {
    this.refit({ rate });
    if (this.state.model === "perceptron" || this.isOffTheMap()) this.frameSurface();
    this.draw();
  }

  /** Edits go to a copy, so that neither a sample nor the user's table is ever changed. */
  setPoints(points, picked) {
    const { state, view } = this;
    const { inputs, target, classes, unseen } = view.data;
    const original = state.data === "edited" ? state.edited.original : state.data;
    const changes = { data: "edited", edited: { original, inputs, target, classes, unseen, points } };
    if (state.data !== "edited") this.turnPage(changes);
    view.picked = picked;
    this.refit(changes);
    this.draw();
  }

  pick(index) {
    this.view.picked = index;
    this.draw();
  }

  /** Widens the chart around a point that was left at its edge, so that it can be taken further. */
  makeRoom() {
    const { view } = this;
    view.ranges = view.ranges.map(([low, high], j) => {
      const [least, most] = rangeOf(view.data.points.map((point) => point[j]), 0.1);
      return [Math.min(low, least), Math.max(high, most)];
    });
    this.frameSurface();
    this.draw();
  }

  startFrom(values) {
    this.setPlaying(false);
    const start = this.view.run.weights.map((weight, j) => values[this.state.axes.indexOf(j)] ?? weight);
    this.refit({ start, steps: 0 });
    this.draw();
  }

  // These step and play.

  stepBy(count) {
    this.setPlaying(false);
    this.goTo(this.view.run.steps + count);
  }

  goTo(steps) {
    const { state, view } = this;
    view.run.goTo(steps);
    view.plainRun?.goTo(view.run.steps);
    state.steps = view.run.steps;
    if (state.data !== "edited") this.frameData();
    if (this.isOffTheMap()) this.frameSurface();
    this.draw();
    if (!view.run.canGoOn) this.setPlaying(false);
  }

  get isPlaying() {
    return this.player !== null;
  }

  setPlaying(isPlaying) {
    clearTimeout(this.player);
    const tick = () => {
      // It starts slowly enough to follow, and speeds up.
      const { steps } = this.view.run;
      this.player = setTimeout(tick, Math.max(30, 320 / (1 + steps / 5)));
      this.goTo(steps + 1 + Math.floor(steps / 60));
    };
    this.player = isPlaying ? setTimeout(tick) : null;
    byId("play").textContent = isPlaying ? "Pause" : "Play";
    byId("status").ariaLive = isPlaying ? "off" : "polite";
  }

  // These work out the view from the state, and draw it.

  dataNamed(name) {
    return SAMPLES[name] ?? this.state[name];
  }

  /** Takes the same number of steps again, under the changed settings. */
  refit(changes) {
    const state = (this.state = { ...this.state, ...changes });
    const { own, choice, edited } = state;
    if ("own" in changes || "choice" in changes || "edited" in changes) this.addressBar.keep({ points: { own, choice, edited } });
    const { view } = this;
    const given = this.dataNamed(state.data);
    if (SAMPLES[state.data]) state.model = modelFor(given, state.model);
    view.isHalved = !given.classes && state.model !== "linear";
    view.data = view.isHalved ? halved(given) : given;
    state.degree = Math.min(state.degree, mostDegree(view.data));
    const problem = new Problem(state, view.data);
    const count = problem.names.length;
    if (Math.max(...state.axes) >= count) state.axes = DEFAULTS.axes;
    view.axes = state.axes;
    view.run = new Run(problem, state.start.length === count ? state.start : Array(count).fill(0));
    view.run.goTo(state.steps);
    view.plainRun = plainRunBeside(view.run, view.data);
    view.plainRun?.goTo(view.run.steps);
    showControls(state, view);
    this.panel.follow(state);
  }

  isOffTheMap() {
    const { run, frame, axes } = this.view;
    return frame.ranges.some(([low, high], k) => !(low < run.weights[axes[k]] && run.weights[axes[k]] < high));
  }

  frameData() {
    this.view.ranges = dataRanges(this.view.data, this.view.run, LESSONS[this.state.lesson]?.corner);
  }

  frameSurface() {
    this.view.frame = surfaceFrame(this.charts.surface, this.view.run, this.view.axes);
  }

  frameCharts() {
    this.frameData();
    this.frameSurface();
  }

  draw() {
    const { charts, view } = this;
    drawData(charts.data, view);
    drawSurface(charts.surface, view);
    drawCurve(charts.curve, view);
    showWorkings(view.run);
    showCaptions(view);
    this.addressBar.replace(addressOf(this.state));
  }
}
