// The state, as the part of the address after the #. Anything in it that makes no sense is ignored.
import { DEFAULTS, LESSONS } from "./lessons.js";
import { MODELS, MOST_STEPS } from "./model.js";
import { SAMPLES } from "./samples.js";
import { MOST_POINTS } from "./tables.js";

const isNumbers = (values) => Array.isArray(values) && values.every(Number.isFinite);
const isTexts = (values, ...counts) =>
  Array.isArray(values) && counts.includes(values.length) && values.every((each) => typeof each === "string");
const between = (low, high) => (value) => Number.isFinite(value) && value >= low && value <= high;

function isData(data) {
  return (
    isTexts(data?.inputs, 1, data?.classes ? 2 : 1) &&
    (data.classes ? isTexts(data.classes, 2) : typeof data.target === "string") &&
    Array.isArray(data.points) &&
    between(2, MOST_POINTS)(data.points.length) &&
    data.points.every((point) => isNumbers(point) && point.length === data.inputs.length + 1)
  );
}

const ALLOWED = {
  model: (value) => Object.hasOwn(MODELS, value),
  data: (value) => Object.hasOwn(SAMPLES, value) || value === "own",
  descent: (value) => ["batch", "mini", "stochastic"].includes(value),
  degree: (value) => Number.isInteger(value) && between(1, 9)(value),
  penalty: (value) => [0, 0.001, 0.01, 0.1, 1].includes(value),
  rate: between(1e-300, 1e6),
  scale: (value) => typeof value === "boolean",
  shuffle: (value) => typeof value === "boolean",
  start: isNumbers,
  steps: (value) => Number.isInteger(value) && between(0, MOST_STEPS)(value),
  own: isData,
};

export function lessonState(lesson) {
  return { ...DEFAULTS, start: [], steps: 0, lesson, ...LESSONS[lesson]?.settings };
}

function parsed(text) {
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}

export function stateIn(hash) {
  const given = new URLSearchParams(hash.slice(1));
  const state = lessonState(Object.hasOwn(LESSONS, given.get("lesson")) ? given.get("lesson") : null);
  for (const [name, isAllowed] of Object.entries(ALLOWED)) {
    if (given.has(name) && isAllowed(parsed(given.get(name)))) state[name] = parsed(given.get(name));
  }
  return state;
}

export function addressOf(state) {
  const usual = lessonState(state.lesson);
  const parts = new URLSearchParams(state.lesson ? { lesson: state.lesson } : { data: state.data });
  for (const name of Object.keys(ALLOWED)) {
    const value = name === "own" && state.data !== "own" ? undefined : state[name];
    if (JSON.stringify(value) !== JSON.stringify(usual[name])) {
      parts.set(name, typeof value === "string" ? value : JSON.stringify(value));
    }
  }
  return `#${parts}`;
}
