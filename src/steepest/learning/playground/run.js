// A descent from its start, which can go forwards and back.

export const MOST_STEPS = 20000;

export class Run {
  constructor(problem, start) {
    this.problem = problem;
    this.path = [];
    this.memories = [];
    this.losses = [];
    this.unseenLosses = [];
    this.canBlowUp = problem.stableRate !== Infinity;
    this.record(start);
  }

  get steps() {
    return this.path.length - 1;
  }

  get weights() {
    return this.path.at(-1);
  }

  get hasBlownUp() {
    const loss = this.losses.at(-1);
    return !Number.isFinite(loss) || (this.canBlowUp && loss > 1e8 * Math.max(this.losses[0], 1));
  }

  get canGoOn() {
    return this.steps < MOST_STEPS && !this.hasBlownUp;
  }

  /** Works out the step with this number, counting from 0. */
  step(number) {
    return this.problem.step(this.path[number], this.memories[number], number);
  }

  /** Before any step is taken, the page shows the one to come. */
  get stepOnShow() {
    return this.step(Math.max(0, this.steps - 1));
  }

  record(weights, memory) {
    const { problem } = this;
    this.path.push(weights);
    this.memories.push(memory);
    this.losses.push(problem.loss(weights));
    this.unseenLosses.push(problem.loss(weights, problem.unseen) - problem.penalty(weights));
  }

  goTo(steps) {
    for (const series of [this.path, this.memories, this.losses, this.unseenLosses]) {
      series.length = Math.min(series.length, Math.max(steps, 0) + 1);
    }
    while (this.steps < steps && this.canGoOn) {
      const { next, memory } = this.step(this.steps);
      this.record(next, memory);
    }
  }
}
