// Small made-up data sets.
import { randomFrom } from "./model.js";

function made(seed, count, point) {
  const random = randomFrom(seed);
  const normal = () => Math.sqrt(-2 * Math.log(random())) * Math.cos(2 * Math.PI * random());
  const rounded = (values) => values.map((value) => Number(value.toFixed(2)));
  return Array.from({ length: count }, (_, i) => rounded(point(i, normal, random)));
}

const line = (title, inputs, target, points, unseen) => ({ title, inputs, target, points, unseen });
const twoClasses = (title, points) => ({ title, inputs: ["x₁", "x₂"], classes: ["0", "1"], points });
const wave = (x, noise) => [x, Math.sin(3 * x) + 0.3 * noise];
const clouds = (apart) => (i, normal) => {
  const side = i % 2 ? apart : -apart;
  return [side + 0.6 * normal(), 0.7 * side + 0.6 * normal(), i % 2];
};

export const SAMPLES = {
  study: line("Five students", ["hours"], "score", [[1, 2], [2, 4], [3, 5], [4, 4], [5, 5]]),
  noisy: line("A noisy line", ["x"], "y", made(3, 40, (i, normal) => {
    const x = 1 + normal();
    return [x, 2 * x + 3 + normal()];
  })),
  rents: line("Rents", ["area"], "rent", made(5, 30, (i, normal, random) => {
    const area = 30 + 70 * random();
    return [area, 400 + 6 * area + 50 * normal()];
  })),
  wave: line(
    "A wave", ["x"], "y",
    made(35, 10, (i, normal, random) => wave((i + random()) / 5 - 1, normal())),
    made(2, 60, (i, normal, random) => wave(2 * random() - 1, normal())),
  ),
  apart: twoClasses("Two clouds", made(4, 40, clouds(1.2))),
  overlap: twoClasses("Overlapping clouds", made(6, 40, clouds(0.45))),
  xor: twoClasses("XOR", made(7, 48, (i, normal) => {
    const [a, b] = [i % 2, (i >> 1) % 2];
    return [a + 0.13 * normal(), b + 0.13 * normal(), a ^ b];
  })),
  ring: twoClasses("A ring", made(8, 60, (i, normal, random) => {
    const [radius, angle] = [i % 2 ? 2 + 0.2 * normal() : random(), 2 * Math.PI * random()];
    return [radius * Math.cos(angle), radius * Math.sin(angle), i % 2];
  })),
};
