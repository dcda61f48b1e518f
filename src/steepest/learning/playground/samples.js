// Small made-up data sets.
import { randomFrom } from "./random.js";

function drawn(seed, count, point) {
  const random = randomFrom(seed);
  const normal = () => Math.sqrt(-2 * Math.log(random())) * Math.cos(2 * Math.PI * random());
  const rounded = (values) => values.map((value) => Number(value.toFixed(2)));
  return Array.from({ length: count }, (_, i) => rounded(point(i, normal, random)));
}

const regression = (title, inputs, target, points, unseen) => ({ title, inputs, target, points, unseen });
const twoClasses = (title, points) => ({ title, inputs: ["x₁", "x₂"], classes: ["0", "1"], points });
const wave = (x, noise) => [x, Math.sin(3 * x) + 0.3 * noise];
const clouds = (apart) => (i, normal) => {
  const side = i % 2 ? apart : -apart;
  return [side + 0.6 * normal(), 0.7 * side + 0.6 * normal(), i % 2];
};

export const SAMPLES = {
  study: regression("Five students", ["hours"], "score", [[1, 2], [2, 4], [3, 5], [4, 4], [5, 5]]),
  noisy: regression("A noisy line", ["x"], "y", drawn(3, 40, (i, normal) => {
    const x = 1 + normal();
    return [x, 2 * x + 3 + normal()];
  })),
  rents: regression("Rents", ["area"], "rent", drawn(5, 30, (i, normal, random) => {
    const area = 30 + 70 * random();
    return [area, 400 + 6 * area + 50 * normal()];
  })),
  wave: regression(
    "A wave", ["x"], "y",
    drawn(35, 10, (i, normal, random) => wave((i + random()) / 5 - 1, normal())),
    drawn(2, 60, (i, normal, random) => wave(2 * random() - 1, normal())),
  ),
  apart: twoClasses("Two clouds", drawn(4, 40, clouds(1.2))),
  twelve: twoClasses("Twelve points", drawn(11, 12, (i, normal) => {
    const side = i % 2 ? 1 : -1;
    return [0.9 * side + 0.4 * normal(), 0.6 * side + 0.4 * normal(), i % 2];
  })),
  overlap: twoClasses("Overlapping clouds", drawn(6, 40, clouds(0.45))),
  xor: twoClasses("XOR", drawn(7, 48, (i, normal) => {
    const [a, b] = [i % 2, (i >> 1) % 2];
    return [a + 0.13 * normal(), b + 0.13 * normal(), a ^ b];
  })),
  ring: twoClasses("A ring", drawn(8, 60, (i, normal, random) => {
    const [radius, angle] = [i % 2 ? 2 + 0.2 * normal() : random(), 2 * Math.PI * random()];
    return [radius * Math.cos(angle), radius * Math.sin(angle), i % 2];
  })),
};
