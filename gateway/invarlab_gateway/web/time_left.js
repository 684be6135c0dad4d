// Time left, from the pace that this page has seen. Steps' costs are rough, so it is a range.

import { duration } from "./format.js";

const MIN_SECONDS = 8;
const MIN_PROGRESS = 0.01;
const RECENT_SECONDS = 45;
const STALL_SECONDS = 30;
const MARGIN = 1.35;

const rough = (seconds, round) => (seconds < 90 ? round(seconds / 10) * 10 : round(seconds / 60) * 60);

export class TimeLeft {
  #samples = [];
  #nSteps = 0;

  /** Takes each status of a job in turn, and gives the words for it. */
  update({ progress, steps, delay }, now = performance.now() / 1000) {
    // Work that was cached, or newly laid out, moves the bar without saying anything of the pace.
    if (steps.length !== this.#nSteps) [this.#samples, this.#nSteps] = [[], steps.length];
    if (delay) return delay;
    if (!steps.some((step) => step.state === "running")) {
      return steps.some((step) => step.delay) ? "waiting to try again" : "waiting for a worker";
    }
    if (progress !== this.#samples.at(-1)?.progress) this.#samples.push({ now, progress });
    const [first, last] = [this.#samples[0], this.#samples.at(-1)];
    if (now - last.now > STALL_SECONDS) return `time left unknown: no progress reported for ${duration(now - last.now)}`;
    if (now - first.now < MIN_SECONDS || progress - first.progress < MIN_PROGRESS) return "time left not known yet";
    const recent = this.#samples.findLast((each) => now - each.now >= RECENT_SECONDS) ?? first;
    const estimates = [first, recent].map((since) => ((1 - progress) * (now - since.now)) / (progress - since.progress));
    const low = rough(Math.min(...estimates) / MARGIN, Math.floor);
    const high = rough(Math.max(...estimates, 1) * MARGIN, Math.ceil);
    if (!Number.isFinite(high)) return "time left not known yet";
    return `${low > 0 ? `${duration(low)} to` : "under"} ${duration(high)} left at this pace`;
  }
}
