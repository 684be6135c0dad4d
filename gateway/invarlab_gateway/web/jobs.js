// What all jobs have: a list, and a page with progress, failure, cancel and delete.

import { follow, get, post, remove } from "./api.js";
import { fill, h } from "./dom.js";
import { between, when, yaml } from "./format.js";
import { TimeLeft } from "./time_left.js";
import { busy, card, confirmed, heading, link, notice, paged, problem, prose, table } from "./widgets.js";

const STATE_NAMES = { succeeded: "finished", partial: "partly finished" };
const SHOWN_STEPS = 50;

export const state = (name) => h(`span.state.${name}`, STATE_NAMES[name] ?? name);
export const nameOf = ({ id, name, spec }) =>
  name ?? (spec?.builtin ? `Built-in ${spec.builtin}` : `Unnamed ${id.slice(0, 8)}`);
export const hasResults = (job) => ["succeeded", "partial"].includes(job.state);

/** A page's action that opens the examples with this job as their `objects` or `recording`. */
export const useAs = (role) => (job) =>
  hasResults(job) && h("a.button.primary", { href: `#/studies/new?${role}=${job.id}` }, "Use in a study");

/** A list has no specs, and only its spec tells the built-in collection from an unnamed upload. */
export const withSpecs = (noun, jobs) =>
  Promise.all(jobs.map((job) => (noun === "collections" && !job.name ? get(`${noun}/${job.id}`) : job)));

export function progressBar() {
  const [bar, text, timeLeft] = [h("progress", { value: 0, "aria-label": "Progress" }), h("p.faint"), new TimeLeft()];
  return {
    element: h("div", bar, text),
    update(job) {
      bar.value = job.progress;
      if (job.state === "running") fill(text, `${Math.floor(100 * job.progress)}% · ${timeLeft.update(job)}`);
    },
    outage: (error) => fill(text, `${error.message} Trying again…`),
  };
}

function jobRow(noun, first) {
  const [badge, lines] = [h("span"), h("div")];
  const show = (job) => {
    const took = hasResults(job) && ` · took ${between(job.created_at, job.finished_at)}`;
    fill(badge, state(job.state));
    fill(lines, h("p", when(job.created_at), took), job.error && h("p.cause", job.error.detail));
  };
  show(first);
  if (first.state === "running") {
    const bar = progressBar();
    lines.append(bar.element);
    follow(`${noun}/${first.id}`, bar.update, bar.outage).then(show, (error) => fill(lines, problem(error)));
  }
  return h("li", link(`#/${noun}/${first.id}`, nameOf(first)), badge, lines);
}

export async function jobList(noun, whenEmpty, isShown = () => true) {
  const [list, outcome] = [h("ul.jobs"), h("div")];
  const more = h("button", { onclick: () => busy(more, outcome, load) }, "Show older");
  let next = noun;
  async function load() {
    const page = await get(next);
    list.append(...(await withSpecs(noun, page.items)).filter(isShown).map((job) => jobRow(noun, job)));
    more.hidden = !(next = page.next);
  }
  await load();
  return list.children.length || next ? card(null, list, more, outcome) : whenEmpty;
}

function stepTable(steps) {
  const note = (step) => {
    if (step.state === "running") return `${Math.floor(100 * step.progress)}%`;
    const ran = step.state === "succeeded" && step.started_at && step.finished_at;
    return prose(step.error ?? step.delay ?? (ran ? between(step.started_at, step.finished_at) : ""));
  };
  return table(["Step", "State", "Detail"], steps.map((step) => [step.label, state(step.state), note(step)]));
}

export const details = ({ steps, spec }) => [
  card("Steps", paged(steps.length, SHOWN_STEPS, (offset, limit) => stepTable(steps.slice(offset, offset + limit)))),
  card("Spec, with every default", h("pre", yaml(spec))),
];

function running(path, onEnd) {
  const [bar, steps] = [progressBar(), h("div")];
  const update = (job) => {
    bar.update(job);
    const unfinished = job.steps.filter((step) => step.state !== "succeeded");
    const shown = job.steps.length > SHOWN_STEPS ? unfinished.slice(0, SHOWN_STEPS) : job.steps;
    fill(steps, h("h2", `${job.steps.length - unfinished.length} of ${job.steps.length} steps done`), stepTable(shown));
  };
  follow(path, update, bar.outage).then(onEnd).catch((error) => fill(steps, problem(error)));
  return [card(null, bar.element, h("small", "It goes on if you close this page.")), card(null, steps)];
}

function explanation({ state, error, steps }) {
  const kept = steps.length > 1 && h("p.faint", "Steps that finished are kept, so another run goes on from there.");
  if (state === "cancelled") return notice("cancelled", "It was cancelled, and has no results.", kept);
  if (state === "failed") {
    const cause = h("p", error.field && [h("code", error.field), ": "], prose(error.detail));
    return notice("failed", `It failed at the step “${error.step}”, and has no results.`, cause, kept);
  }
  const causes = steps.filter((step) => step.error).map((step) => h("li", `${step.label}: `, prose(step.error)));
  const title = "These steps failed. The results cover only the others.";
  return state === "partial" && notice("partial", title, h("ul", causes));
}

/** `content(job)` gives the page of a job that has ended, and `actions(job)` its own buttons. */
export async function jobPage(noun, id, { content, actions = () => [], onDelete = () => {} }) {
  const [path, page, outcome] = [`${noun}/${id}`, h("div"), h("div")];
  const asking = (verb, title, text, work) => {
    const onclick = async () => (await confirmed(title, text, `${verb} it`)) && busy(button, outcome, work);
    const button = h("button", { onclick }, verb);
    return button;
  };
  async function show(job) {
    const [name, isRunning] = [nameOf(job), job.state === "running"];
    const cancel = asking("Cancel", `Cancel “${name}”?`, "Steps that have finished are kept for the next run.", () =>
      post(`${path}/cancel`),
    );
    const warning = "This cannot be undone. What was made from it keeps working.";
    const discard = asking("Delete", `Delete “${name}”?`, warning, async () => {
      await onDelete();
      await remove(path);
      location.hash = `#/${noun}`;
    });
    const about = [state(job.state), ` ${when(job.created_at)} · `, h("code", job.id)];
    const body = isRunning ? running(path, show) : [explanation(job), await content(job)];
    fill(page, heading(name, about, actions(job), isRunning && cancel, discard), outcome, body);
  }
  await show(await get(path));
  return page;
}
