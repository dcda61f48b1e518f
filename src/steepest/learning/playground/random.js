// Random numbers that repeat, so that an address always shows the same thing.

/** Gives a stream of numbers from 0 to 1, by Park and Miller's generator. */
export function randomFrom(seed) {
  let current = (seed * 2654435761) % 2147483646 + 1;
  return () => (current = (current * 48271) % 2147483647) / 2147483647;
}

export function shuffled(values, seed) {
  const random = randomFrom(seed);
  const keyed = values.map((value) => [random(), value]);
  return keyed.sort((a, b) => a[0] - b[0]).map(([, value]) => value);
}
