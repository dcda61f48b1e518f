// Each lesson is some settings, and what to watch. Its chart of the data leaves room for its `corner`.

export const DEFAULTS = {
  model: "linear", data: "study", descent: "batch", rule: "plain", momentum: 0, degree: 1, penalty: 0, rate: 0.05,
  scale: false, shuffle: false, start: [], steps: 0, axes: [0, 1],
};

export const LESSONS = {
  line: {
    title: "A line",
    advice: "Press Step. The line, its point on the loss surface and the numbers are one thing seen three ways.",
    settings: { rate: 0.1 },
  },
  blowup: {
    title: "A rate that blows up",
    advice: "Press Play. The rate is just past its limit, so each step overshoots the valley by more than the last. Then slide it below the mark.",
    settings: { rate: 0.175 },
  },
  batches: {
    title: "Noisy steps",
    advice: "Press Play. Each step sees only the ringed row, so the path jitters and never rests. Compare mini-batch and batch descent.",
    settings: { data: "noisy", descent: "stochastic", shuffle: true, rate: 0.08 },
  },
  scaling: {
    title: "Why scaling helps",
    advice: "Press Play. Large areas make a narrow trench, so the intercept hardly moves. Tick “Scale the columns”, and the trench becomes a round bowl. Then a rate of 0.5 reaches the bottom in ten steps.",
    settings: { data: "rents", rate: 0.0003 },
  },
  momentum: {
    title: "Momentum",
    advice: "Press Play. Plain descent, in grey, crawls along the valley. Momentum keeps 0.8 of its last step, so pushes along the valley add up while those across it cancel. It arrives about five times as soon.",
    settings: { rate: 0.02, momentum: 0.8 },
  },
  adam: {
    title: "Adam",
    advice: "Press Play. In this trench any rate that is stable for the weight is far too small for the intercept, so plain descent, in grey, stalls. Adam divides each weight's step by the size of its own gradients, and reaches the bottom with no scaling.",
    settings: { data: "rents", rule: "adam", rate: 20 },
  },
  overfitting: {
    title: "Overfitting",
    advice: "After 8,000 steps the curve swerves to suit its ten points. Their loss kept falling, but that of the hollow ones, which it never sees, turned up. Choose a penalty of 0.01, or degree 3, and the swerves go.",
    settings: { data: "wave", degree: 9, scale: true, rate: 0.25, steps: 8000 },
  },
  perceptron: {
    title: "The perceptron",
    advice: "Press Play. Only a mistake moves the boundary. Once there are none it stops, however near a point it passes.",
    settings: { model: "perceptron", data: "apart", descent: "stochastic", rate: 0.1, start: [-0.6, 0.4, 0.3] },
  },
  overlap: {
    title: "Classes that overlap",
    advice: "Press Play. No line divides these, so the perceptron never settles. Change to Adaline with batch descent, which does.",
    settings: { model: "perceptron", data: "overlap", descent: "stochastic", rate: 0.1, start: [0.3, -0.2, 0] },
  },
  adaline: {
    title: "Adaline",
    advice: "Adaline has settled at the bottom of its bowl, with no point wrong. Drag a triangle to the top right corner, far into its own side. Being very right counts as an error, so the boundary gets worse. Logistic regression is not fooled.",
    settings: { model: "adaline", data: "twelve", rate: 0.1, steps: 200 },
    corner: [8, 6],
  },
  logistic: {
    title: "Logistic regression",
    advice: "Press Play. The shading is the probability, and the faint lines are at 10% and 90%. They close in as the weights grow, but ever more slowly, because a point that is very right pulls hardly at all.",
    settings: { model: "logistic", data: "apart", rate: 0.5, start: [-0.2, 0.3, 0] },
  },
  xor: {
    title: "XOR",
    advice: "Press Play. No straight boundary works. Set the degree to 2: the product x₁·x₂ lets it bend.",
    settings: { model: "logistic", data: "xor", scale: true, rate: 1.5, start: [1, -0.5, 0] },
  },
};

export function lessonState(lesson) {
  return { ...DEFAULTS, lesson, ...LESSONS[lesson]?.settings };
}
