// The pieces that pages are made of.

import { fill, h } from "./dom.js";
import { cell } from "./format.js";

export const heading = (title, subtitle, ...actions) =>
  h("div.heading", h("div", h("h1", title), subtitle && h("p", subtitle)), h("div.row", actions));
export const card = (title, ...children) => h("section.card", title && h("h2", title), children);
export const empty = (title, text, action) => h("section.card.empty", h("h2", title), h("p", text), action);
export const notice = (tone, title, ...children) => h(`div.notice.${tone}`, h("strong", title), children);
export const link = (href, ...children) => h("a", { href }, children);
export const field = (label, control, hint) => h("label", h("span", label), control, hint && h("small", hint));
export const download = (href, name, text = "Download", selector = "a") => h(selector, { href, download: name }, text);

/** The API's sentences put code between backticks. */
export const prose = (text = "") => text.split("`").map((part, at) => (at % 2 ? h("code", part) : part));

export const facts = (pairs) =>
  h("dl", pairs.map(([name, value]) => (value || value === 0 ? [h("dt", name), h("dd", value)] : null)));

/** Options are values, or pairs of a value and its text. */
export function select(options, chosen, attributes = {}) {
  const pairs = options.map((each) => (Array.isArray(each) ? each : [each, each]));
  return h("select", attributes, pairs.map(([value, text]) => h("option", { value, selected: value === chosen }, text)));
}

let hasJumped = false;

/** A select that changes the address. Its twin on the next page takes over the focus. */
export function jumpSelect(options, chosen, addressOf) {
  const onchange = () => ([hasJumped, location.hash] = [true, addressOf(control.value)]);
  const control = select(options, chosen, { onchange });
  if (hasJumped) setTimeout(() => control.focus({ preventScroll: true }));
  hasJumped = false;
  return control;
}

export function table(columns, rows, selector = "table") {
  const kinds = columns.map((_, at) => (rows.some((row) => typeof row[at] === "number") ? ".number" : ""));
  const shown = (value) => (typeof value === "object" && value ? value : cell(value));
  const head = h("tr", columns.map((name, at) => h(`th${kinds[at]}`, { scope: "col" }, name)));
  const body = rows.map((row) => h("tr", row.map((value, at) => h(`td${kinds[at]}`, shown(value)))));
  return h("div.scroll", h(selector, h("thead", head), h("tbody", body)));
}

export function problem(error, showField = (name) => h("code", name)) {
  if (error.name === "AbortError") return null;
  if (error.status === undefined) reportError(error);
  const items = error.errors?.map((each) => h("li", each.field && [showField(each.field), ": "], prose(each.detail)));
  return h("div.notice.failed", { role: "alert" }, items?.length ? h("ul", items) : h("p", prose(error.message)));
}

/** Stands in for content that is on its way. */
export function later(promise, waiting = h("p.faint", "Loading…")) {
  const slot = h("div", waiting);
  promise.then((content) => fill(slot, content), (error) => fill(slot, problem(error)));
  return slot;
}

/** Shows only the content that was asked for last. */
export function latest(slot) {
  let newest;
  return async (promise) => {
    newest = promise;
    const content = await promise.catch(problem);
    if (newest === promise) fill(slot, content);
  };
}

/** Runs `work` once at a time. The button is never `disabled`, which would drop the focus. */
export async function busy(button, outcome, work, showField) {
  if (button.ariaDisabled === "true") return;
  button.ariaDisabled = "true";
  fill(outcome);
  try {
    await work();
  } catch (error) {
    fill(outcome, problem(error, showField));
  } finally {
    button.ariaDisabled = "false";
  }
}

export function form(fields, label, work) {
  const [button, outcome] = [h("button.primary", label), h("div")];
  const onsubmit = (event) => {
    event.preventDefault();
    busy(button, outcome, () => work(outcome));
  };
  return h("form", { onsubmit }, fields, h("div.row", button), outcome);
}

export function dialog(title, content, ...choices) {
  const buttons = h("form.row", { method: "dialog" }, choices.map((value) => h("button", { value }, value)));
  const box = h("dialog", { "aria-label": title, closedby: "any" }, h("h2", title), content, buttons);
  document.querySelector("main").append(box);
  box.showModal();
  return new Promise((resolve) =>
    box.addEventListener("close", () => {
      box.remove();
      resolve(box.returnValue);
    }),
  );
}

export const confirmed = async (title, text, verb) => (await dialog(title, h("p", text), "Keep it", verb)) === verb;

/** `render(offset, limit)` gives the content of one page of `total` items. */
export function paged(total, size, render) {
  const [slot, place] = [h("div"), h("span.faint", { role: "status" })];
  const show = latest(slot);
  const pages = Math.max(Math.ceil(total / size), 1);
  const number = h("input", { type: "number", min: 1, max: pages, "aria-label": "Page", onchange: () => go(0) });
  const step = (text, by) => h("button", { type: "button", onclick: () => go(by) }, text);
  const [back, on] = [step("Previous", -1), step("Next", 1)];
  function go(by) {
    const page = (number.value = Math.min(Math.max(Math.round(number.value) + by, 1), pages));
    const offset = (page - 1) * size;
    [back.ariaDisabled, on.ariaDisabled] = [page === 1, page === pages];
    const [first, last, all] = [offset + 1, Math.min(offset + size, total), total].map((n) => n.toLocaleString("en"));
    fill(place, `${first}–${last} of ${all}`);
    show(Promise.resolve(render(offset, size)));
  }
  go(0);
  return h("div", slot, pages > 1 && h("div.row.pager", back, number, on, place));
}

export const pagedTable = (columns, items, toRow, selector, size = 50) =>
  paged(items.length, size, (at, limit) => table(columns, items.slice(at, at + limit).map(toRow), selector));

/** `views` makes the content of each tab, by its name. The first is the default. */
export function tabs(base, current, views) {
  const names = Object.keys(views);
  const shown = names.find((name) => name.toLowerCase() === current) ?? names[0];
  const tab = (name) => h("a", { href: `${base}/${name.toLowerCase()}`, "aria-current": name === shown && "page" }, name);
  return [h("nav", { "aria-label": "Views" }, names.map(tab)), later(Promise.resolve().then(views[shown]))];
}
