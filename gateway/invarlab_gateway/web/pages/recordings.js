import { remove } from "../api.js";
import { h } from "../dom.js";
import { some, words, yaml } from "../format.js";
import { hasResults, jobList, jobPage, useAs } from "../jobs.js";
import { start, uploadFrom } from "../uploading.js";
import { card, empty, facts, field, form, heading, notice, table } from "../widgets.js";

const LABELS = ["regions", "subjects", "sessions", "conditions", "identities", "levels", "classes", "runs", "repeats"];
const HINT = `YAML, one key on each line: variable, axes, conditions, identities, levels, label_variables, ignore,
  mask_regions, similarity…`;
const FORMATS = `A table (CSV, TSV, xlsx) with a row for each pattern needs no settings. NumPy, MATLAB, HDF5 and NIfTI
  files work too.`;
const EXAMPLE = "axes: [subject, condition, condition]\nconditions: stimulus_order";
const BY_POSITION = "It has no labels, so it is joined to the stimuli by position. Only their number can be checked.";

const isSet = ([, value]) => value && (typeof value !== "object" || Object.keys(value).length);
const settingsBox = (text) => h("textarea", { rows: 4, spellcheck: "false", placeholder: EXAMPLE }, text);

export async function recordingsPage() {
  const [file, mask, labels] = [true, false, false].map((required) => h("input", { type: "file", required }));
  const [region, subject, settings] = [h("input"), h("input"), settingsBox()];
  const fields = [
    field("File", file, FORMATS),
    h("details", h("summary", "Settings, for a file that does not say what it holds"),
      h("div.row", field("Region", region), field("Subject", subject)),
      h("div.row", field("NIfTI mask", mask), field("Table of labels", labels)),
      field("Other settings", settings, HINT)),
  ];
  const send = (outcome) =>
    start("recordings", async () => {
      const given = { name: file.files[0].name, region: region.value.trim(), subject: subject.value.trim() };
      for (const [key, input] of Object.entries({ upload: file, mask, labels })) {
        given[key] = await uploadFrom(input, outcome);
      }
      return `${settings.value}\n${yaml(Object.fromEntries(Object.entries(given).filter(isSet)))}`;
    });
  const none = empty("No recordings yet", "Upload one above, and see how it was read before a study relies on it.");
  return [
    heading("Recordings", "Brain responses or RDMs, by region and subject."),
    card("Upload a recording", form(fields, "Upload", send)),
    await jobList("recordings", none),
  ];
}

function records(title, rows, total) {
  if (!rows.length) return null;
  const keys = Object.keys(rows[0]).filter((key) => rows.some((row) => row[key] != null));
  const cells = rows.map((row) => keys.map((key) => (Array.isArray(row[key]) ? row[key].join(", ") : row[key])));
  const more = total > rows.length && h("p.faint", `The first ${rows.length} of ${total}.`);
  return card(title, table(keys.map(words), cells), more);
}

function understood(found) {
  const labels = LABELS.map((key) => [`${words(key)} (${found[`n_${key}`]})`, some(found[key], found[`n_${key}`])]);
  const ignored = Object.entries(found.ignored).map(([name, reason]) => ({ name, reason }));
  return [
    found.simulated && notice("partial", "These responses are simulated."),
    found.in_stimulus_order && notice("partial", BY_POSITION),
    card("What was understood", facts([
      ["Content", found.kind === "rdms" ? "Dissimilarity matrices" : "Response patterns"],
      ["Format", found.format],
      ["Axes", found.axes?.join(" × ")],
      ["Distance", found.measure],
      ["Read from", Object.entries(found.used).map(([role, source]) => `${role}: ${source}`).join(", ")],
      ...labels,
    ])),
    records("By region and subject", found.parts, found.n_parts),
    records("Masked or left out", found.masked, found.n_masked),
    records("Not used", ignored, found.n_ignored),
  ];
}

function readAgain(job) {
  const { upload, ...given } = Object.fromEntries(Object.entries(job.spec).filter(isSet));
  const settings = settingsBox(yaml(given));
  const send = async () => {
    await start("recordings", () => `${settings.value}\n${yaml({ upload })}`);
    if (!hasResults(job)) await remove(`recordings/${job.id}`);
  };
  const again = form(field("Settings", settings, HINT), "Read again", send);
  return upload && card("Read the same file with other settings", again);
}

export const recordingPage = ({ id }) =>
  jobPage("recordings", id, {
    content: (job) => [hasResults(job) && understood(job.summary), readAgain(job)],
    actions: useAs("recording"),
  });
