// The state, as the part of the address after the #. It holds only what differs from its lesson.
import { MOST_POINTS } from "./choice.js";
import { LESSONS, lessonState } from "./lessons.js";
import { MODELS } from "./model.js";
import { MOST_STEPS } from "./run.js";
import { SAMPLES } from "./samples.js";

// An address that has the first of these marks without the last was cut short.
const [FIRST_MARK, LAST_MARK] = ["v=2", "end=1"];

// An address with neither mark was written when these lessons had other settings, and still means those.
const FORMER_SETTINGS = {
  overfitting: { steps: 0 },
  overlap: { start: [] },
  adaline: { lesson: null, data: "apart", steps: 0 },
  logistic: { lesson: null, data: "overlap", start: [-2, 1, 0] },
};

const isNumbers = (values) => Array.isArray(values) && values.every(Number.isFinite);
const isTexts = (values, ...counts) =>
  Array.isArray(values) && counts.includes(values.length) && values.every((value) => typeof value === "string");
const between = (low, high) => (value) => Number.isFinite(value) && value >= low && value <= high;
const isPlace = (value) => Number.isInteger(value) && value >= 0;
const isKeyOf = (object) => (value) => typeof value === "string" && Object.hasOwn(object, value);

function isData(data) {
  const isPoint = (point) => isNumbers(point) && point.length === data.inputs.length + 1;
  const isOptional = (value, isAllowed) => value === undefined || isAllowed(value);
  return (
    isTexts(data?.inputs, 1, data?.classes ? 2 : 1) &&
    isOptional(data.target, (target) => typeof target === "string") &&
    (data.classes ? isTexts(data.classes, 2) : data.target !== undefined) &&
    Array.isArray(data.points) &&
    between(2, MOST_POINTS)(data.points.length) &&
    data.points.every(isPoint) &&
    isOptional(data.unseen, (points) => Array.isArray(points) && points.every(isPoint))
  );
}

function isChoice(choice) {
  const isLabel = (label) => label === null || typeof label === "string";
  return (
    typeof choice?.table === "string" &&
    isPlace(choice.target) &&
    Array.isArray(choice.inputs) &&
    choice.inputs.every(isPlace) &&
    (choice.classes === null || (Array.isArray(choice.classes) && choice.classes.every(isLabel)))
  );
}

export const isRate = between(1e-300, 1e6);
const isUnedited = (value) => isKeyOf(SAMPLES)(value) || value === "own";

// The points come last, so that an address that is cut short keeps its settings.
const ALLOWED = {
  model: isKeyOf(MODELS),
  data: (value) => isUnedited(value) || value === "edited",
  descent: (value) => ["batch", "mini", "stochastic"].includes(value),
  rule: (value) => ["plain", "adam"].includes(value),
  momentum: (value) => between(0, 1)(value) && value < 1,
  degree: (value) => Number.isInteger(value) && between(1, 9)(value),
  penalty: (value) => [0, 0.001, 0.01, 0.1, 1].includes(value),
  rate: isRate,
  scale: (value) => typeof value === "boolean",
  shuffle: (value) => typeof value === "boolean",
  start: isNumbers,
  steps: (value) => Number.isInteger(value) && between(0, MOST_STEPS)(value),
  axes: (value) => Array.isArray(value) && value.length === 2 && value.every(isPlace) && value[0] !== value[1],
  choice: isChoice,
  own: isData,
  edited: (value) => isData(value) && isUnedited(value.original),
};

function parsed(text) {
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}

/** Gives the `state`, and a `warning` if some of the address could not be used. */
export function stateIn(hash) {
  const given = new Map([...new URLSearchParams(hash.slice(1))].map(([name, text]) => [name, parsed(text)]));
  const isMarked = hash.startsWith(`#${FIRST_MARK}`);
  const lesson = isKeyOf(LESSONS)(given.get("lesson")) ? given.get("lesson") : null;
  const state = { ...lessonState(lesson), ...(!isMarked && given.size > 1 && FORMER_SETTINGS[lesson]) };
  const unread = new Set(given.has("lesson") && !lesson ? ["lesson"] : []);
  for (const [name, value] of given) {
    if (isKeyOf(ALLOWED)(name) && ALLOWED[name](value)) state[name] = value;
    else if (!["lesson", "v", "end"].includes(name)) unread.add(name);
  }
  const lacksPoints = !SAMPLES[state.data] && !state[state.data];
  if (lacksPoints) {
    unread.delete(state.data);
    Object.assign(state, lessonState(lesson ?? "line"));
  }
  const data = SAMPLES[state.data] ?? state[state.data];
  if (!isMarked && data.classes && state.model === "linear") state.model = "logistic";

  const faults = [];
  if (isMarked && !hash.endsWith(LAST_MARK)) faults.push("This link was cut short.");
  else if (unread.size || lacksPoints) faults.push("This link is damaged, or was cut short.");
  if (lacksPoints) faults.push("Its points are missing, so the page shows a lesson instead.");
  else if (unread.size) faults.push(`These parts of it were passed over: ${[...unread].join(", ").slice(0, 80)}.`);
  else if (faults.length) faults.push("Some of its settings may be missing.");
  return { state, warning: faults.join(" ") };
}

export function addressOf(state) {
  const usual = lessonState(state.lesson);
  const parts = new URLSearchParams(state.lesson ? { lesson: state.lesson } : { data: state.data });
  // Points that are not on show stay out, so that a link never shares more than it shows.
  const isOnShow = { own: state.data === "own", choice: state.data === "own", edited: state.data === "edited" };
  for (const name of Object.keys(ALLOWED)) {
    const value = state[name] ?? undefined;
    if (isOnShow[name] !== false && JSON.stringify(value) !== JSON.stringify(usual[name])) {
      parts.set(name, typeof value === "string" ? value : JSON.stringify(value));
    }
  }
  return state.lesson && [...parts].length === 1 ? `#${parts}` : `#${FIRST_MARK}&${parts}&${LAST_MARK}`;
}
