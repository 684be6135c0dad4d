// Starting a study: an example or an earlier spec, edited, checked and submitted.

import { complete, get, getAll } from "../api.js";
import { fill, h } from "../dom.js";
import { bytes, count, yaml } from "../format.js";
import { hasResults, nameOf, withSpecs } from "../jobs.js";
import { start } from "../uploading.js";
import { busy, card, confirmed, facts, field, heading, notice, problem, select } from "../widgets.js";
import { EXAMPLES, FURNITURE, SIMULATED, specText } from "./examples.js";
import { isPreview } from "./orientation.js";

const SIZES = {
  memory_bytes: "Peak memory",
  cache_bytes: "Disk for new images",
  scratch_bytes: "Disk while it runs",
  result_bytes: "Disk for results",
};

/** Selects the deepest key of a path such as `models[0].seeds` that the text has. */
function selectField(editor, path) {
  let [from, to] = [0, 0];
  for (const key of path.match(/[a-z_]\w*/gi) ?? []) {
    const rest = editor.value.slice(to);
    const found = (!to && new RegExp(`^${key}(?=:)`, "m").exec(rest)) || new RegExp(`\\b${key}(?="?:)`).exec(rest);
    if (found) [from, to] = [to + found.index, to + found.index + key.length];
  }
  editor.focus();
  editor.setSelectionRange(from, to);
}

function estimate(found) {
  const failures = found.failures.map((each) => h("li", `${each.network}: ${each.detail}`));
  return [
    failures.length > 0 && notice("partial", "These networks would fail.", h("ul", failures)),
    notice("checked", "The spec is valid. Nothing has been run.", facts([
      ["Images", found.n_images.toLocaleString("en")],
      ["Work", `${count(found.n_steps, "step")}, of which ${found.n_cached_steps} done before`],
      ...Object.entries(SIZES).map(([key, name]) => [name, found[key] ? `about ${bytes(found[key])}` : "none"]),
    ])),
  ];
}

function specEditor() {
  const outcome = h("div", { "aria-live": "polite" });
  const text = h("textarea", { spellcheck: "false", autocapitalize: "off", oninput: () => changed() });
  const showField = (path) => h("button.plain", { onclick: () => selectField(text, path) }, h("code", path));
  const action = (selector, label, work) => {
    const button = h(selector, { onclick: () => busy(button, outcome, () => ready.then(work), showField) }, label);
    return button;
  };
  let [ready, written] = [Promise.resolve(), ""];
  function changed() {
    text.rows = Math.min(Math.max(text.value.split("\n").length + 1, 10), 30);
    fill(outcome);
  }
  const submit = action("button.primary", "Start the study", () => start("studies", () => text.value));
  const dryRun = action("button", "Dry run", async () => {
    const checked = text.value;
    fill(outcome, h("p.faint", "Checking…"));
    const { summary } = await complete("dry-runs", checked, { keep: false });
    if (checked === text.value) fill(outcome, estimate(summary));
  });
  const hint = ["YAML or JSON. ", h("a", { href: "/docs", target: "_blank" }, "The API's schemas"), " list every key."];
  return {
    element: card(null, field("Spec", text, hint), h("div.row.controls", submit, dryRun), outcome),
    isEdited: () => text.value !== written,
    /** Until the promised text is there, the buttons wait for it. */
    write(promise) {
      [text.value, text.placeholder, text.readOnly] = [(written = ""), "Preparing the example…", true];
      const mine = (ready = promise.catch((error) => error).then((result) => {
        if (mine !== ready) return;
        [text.value, text.placeholder, text.readOnly] = [(written = result instanceof Error ? "" : result), "", false];
        changed();
        if (result instanceof Error) fill(outcome, problem(result));
      }));
    },
  };
}

async function examplePicker(editor, wanted) {
  const isOffered = (job) => hasResults(job) && !isPreview(job) && !job.spec?.builtin;
  const usable = async (noun) =>
    (await withSpecs(noun, await getAll(`${noun}?limit=500`))).filter(isOffered);
  const [collections, sets, recordings] = await Promise.all(["collections", "stimulus-sets", "recordings"].map(usable));
  const isSet = (id) => sets.some((job) => job.id === id);
  const named = (jobs, suffix = "") => jobs.map((job) => [job.id, nameOf(job) + suffix]);
  const [objects, recording] = [h("select"), h("select")];
  const fields = h("div.row", field("Objects", objects), field("Recording", recording));
  function refill(control, options, value) {
    fill(control, [...select(options).options]);
    control.selectedIndex = Math.max(options.findIndex(([each]) => each === value), 0);
  }
  let chosen = {
    example: EXAMPLES[isSet(wanted.objects) || wanted.recording ? 1 : 0],
    objects: wanted.objects ?? (wanted.recording ? "" : FURNITURE),
    recording: wanted.recording ?? "",
  };

  async function describe(id) {
    if (!id || id === FURNITURE) return id && { id, name: "the built-in furniture" };
    const job = await get(`${isSet(id) ? "stimulus-sets" : "collections"}/${id}`);
    return { id, name: nameOf(job), isSet: isSet(id), summary: isSet(id) ? null : job.summary };
  }
  function showChoice() {
    const { takes } = chosen.example;
    const alone = takes.recordings && recordings.length ? [["", "None: a recording alone"]] : [];
    const own = [...named(collections), ...(takes.sets ? named(sets, " (stimulus set)") : [])];
    refill(objects, [[FURNITURE, "Built-in furniture"], ...own, ...alone], chosen.objects);
    const canSimulate = takes.simulation && objects.value === FURNITURE;
    const simulated = canSimulate ? [[SIMULATED, "Simulated, with known invariance"]] : [];
    const none = objects.value ? [["", "None"]] : [];
    refill(recording, [...none, ...simulated, ...(takes.recordings ? named(recordings) : [])], chosen.recording);
    recording.parentElement.hidden = !takes.recordings;
    buttons.forEach((button, at) => (button.ariaPressed = EXAMPLES[at] === chosen.example));
  }
  async function choose(change) {
    const replace = !editor.isEdited() || (await confirmed("Replace your spec?", "Your edits are lost.", "Replace it"));
    if (replace) chosen = { ...chosen, ...change };
    showChoice();
    const [{ example }, recorded] = [chosen, recording.value || null];
    if (replace) editor.write(describe(objects.value).then((found) => specText(example, found || null, recorded)));
  }
  const buttons = EXAMPLES.map((example) => {
    const onclick = () => choose({ example, recording: chosen.recording || (example.takes.simulation ? SIMULATED : "") });
    return h("button", { onclick }, h("strong", example.title), h("small", example.about));
  });
  objects.addEventListener("change", () => choose({ objects: objects.value }));
  recording.addEventListener("change", () => choose({ recording: recording.value }));
  await choose({});
  return card("Start from an example", h("div.choices", buttons), fields);
}

export async function newStudyPage(_, { from, ...wanted }) {
  const editor = specEditor();
  if (from) editor.write(get(`studies/${encodeURIComponent(from)}`).then(({ spec }) => yaml(spec)));
  const subtitle = from
    ? "From an earlier spec. Steps that your changes do not affect are not run again."
    : "The examples are small, to give a first result soon. Edit the spec for the real one.";
  return [heading("New study", subtitle), !from && (await examplePicker(editor, wanted)), editor.element];
}
