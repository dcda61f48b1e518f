const browser = ["document", "window", "history", "location", "URLSearchParams", "structuredClone", "setTimeout", "clearTimeout"];
const rules = [
  "no-undef", "no-unused-vars", "no-redeclare", "no-shadow", "no-unreachable", "no-dupe-keys", "no-var",
  "prefer-const", "eqeqeq", "no-eval", "no-implied-eval", "no-new-func",
];

export default [
  {
    files: ["src/steepest/learning/playground/*.js"],
    languageOptions: { globals: Object.fromEntries(browser.map((name) => [name, "readonly"])) },
    rules: {
      ...Object.fromEntries(rules.map((name) => [name, "error"])),
      // Names from a learner's file must stay text.
      "no-restricted-properties": ["error", ...["innerHTML", "outerHTML", "insertAdjacentHTML"].map((property) => ({ property }))],
    },
  },
];
