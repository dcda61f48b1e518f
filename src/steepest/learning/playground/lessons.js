// Each lesson is some settings, and what to watch.

export const DEFAULTS = {
  model: "linear", data: "study", descent: "batch", degree: 1, penalty: 0, rate: 0.05, scale: false, shuffle: false,
};

export const LESSONS = {
  line: {
    title: "A line",
    advice: "Press Step. The line, its point on the loss surface and the numbers are one thing seen three ways.",
    settings: { rate: 0.1 },
  },
  blowup: {
    title: "A rate that blows up",
    advice: "The rate is just past its limit, so each step overshoots the valley by more than the last. Then slide it below the mark.",
    settings: { rate: 0.175 },
  },
  batches: {
    title: "Noisy steps",
    advice: "Each step sees only the ringed row, so the path jitters and never rests. Compare mini-batch and batch descent.",
    settings: { data: "noisy", descent: "stochastic", shuffle: true, rate: 0.08 },
  },
  scaling: {
    title: "Why scaling helps",
    advice: "Large areas make a narrow trench, so the intercept hardly moves. Tick “Scale the columns” and raise the rate: the trench becomes a bowl.",
    settings: { data: "rents", rate: 0.0003 },
  },
  overfitting: {
    title: "Overfitting",
    advice: "The loss on the ten points keeps falling, but on the hollow ones, which it never sees, it turns up. Then try a penalty, or degree 3.",
    settings: { data: "wave", degree: 9, scale: true, rate: 0.25 },
  },
  perceptron: {
    title: "The perceptron",
    advice: "Only a mistake moves the boundary. Once there are none it stops, however near a point it passes.",
    settings: { model: "perceptron", data: "apart", descent: "stochastic", rate: 0.1, start: [-0.6, 0.4, 0.3] },
  },
  overlap: {
    title: "Classes that overlap",
    advice: "No line divides these, so the perceptron never settles. Change to Adaline with batch descent, which does.",
    settings: { model: "perceptron", data: "overlap", descent: "stochastic", rate: 0.1 },
  },
  adaline: {
    title: "Adaline",
    advice: "Its loss is a smooth bowl. Drag an orange point far into its own side, and see the boundary get worse.",
    settings: { model: "adaline", data: "apart", rate: 0.1 },
  },
  logistic: {
    title: "Logistic regression",
    advice: "The shading is the probability. It sharpens as the weights grow, and a point that is very right pulls hardly at all.",
    settings: { model: "logistic", data: "overlap", rate: 0.5, start: [-2, 1, 0] },
  },
  xor: {
    title: "XOR",
    advice: "No straight boundary works. Set the degree to 2: the product x₁·x₂ lets it bend.",
    settings: { model: "logistic", data: "xor", scale: true, rate: 1.5, start: [1, -0.5, 0] },
  },
};
