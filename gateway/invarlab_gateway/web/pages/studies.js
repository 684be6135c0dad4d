import { get } from "../api.js";
import { h } from "../dom.js";
import { details, hasResults, jobList, jobPage } from "../jobs.js";
import { download, empty, heading, tabs } from "../widgets.js";
import { filesView, tablesView } from "./results.js";
import { imagesView } from "./stimuli.js";
import { unitsView } from "./units.js";

const startLink = (text) => h("a.button.primary", { href: "#/studies/new" }, text);

export async function studiesPage() {
  const text = `A study asks whether a network or a brain area keeps an object's identity as the object changes. The
    examples are small, and need no data.`;
  return [
    heading("Studies", null, startLink("New study")),
    await jobList("studies", empty("No studies yet", text, startLink("Start from an example"))),
  ];
}

function reportView(path) {
  const src = `/v1/${path}/artifacts/report.html`;
  // No script may run in it. Its own origin lets this page read its height.
  const frame = h("iframe", { src, title: "Report", sandbox: "allow-same-origin allow-downloads" });
  frame.addEventListener("load", () => {
    const root = frame.contentDocument?.documentElement;
    const fit = () => (frame.style.height = `${Math.ceil(root.getBoundingClientRect().height) + 2}px`);
    if (root) new ResizeObserver(fit).observe(root);
  });
  return frame;
}

export function studyPage({ id, view }, query) {
  const path = `studies/${id}`;
  async function content(job) {
    if (!hasResults(job)) return details(job);
    const tables = await get(`${path}/tables`);
    const has = (name) => tables.some((each) => each.name === name);
    return tabs(`#/${path}`, view, {
      Report: () => reportView(path),
      ...(has("manifest") && { Stimuli: () => imagesView(path, query) }),
      ...(has("manifest") && has("selective_counts") && { Units: () => unitsView(job, tables, query) }),
      Tables: () => tablesView(path, tables, query),
      Files: () => filesView(path),
      Details: () => details(job),
    });
  }
  const actions = (job) => [
    hasResults(job) && download(`/v1/${path}/report`, "report.html", "Download report", "a.button"),
    hasResults(job) && download(`/v1/${path}/bundle`, "bundle.zip", "Download bundle", "a.button"),
    h("a.button", { href: `#/studies/new?from=${id}` }, "Edit and run again"),
  ];
  return jobPage("studies", id, { content, actions });
}
