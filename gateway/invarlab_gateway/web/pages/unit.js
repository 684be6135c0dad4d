// One unit's tuning curve and best images.

import { complete, query } from "../api.js";
import { curveChart } from "../chart.js";
import { h } from "../dom.js";
import { cell, labelTexts, short } from "../format.js";
import { progressBar } from "../jobs.js";
import { card, field, jumpSelect, later, link, table } from "../widgets.js";
import { tile } from "./stimuli.js";

const SET_NAMES = {
  tuning: "Tuning: the identities that chose the units",
  held_out: "Held out: new identities",
  classification: "Classification: new identities of the targets",
  decoding: "Decoding: new identities",
  selectivity: "Selectivity: the images that chose the units",
};

export const unitAddress = (id, unit, set) => `#/studies/${id}/units${query({ unit: JSON.stringify(unit), set })}`;

function tuningCard(found, choice) {
  const { factor, levels, positions, n_identities, jitter, selective_for } = found;
  const peak = (curve) => (curve.class === selective_for ? Infinity : Math.max(...curve.mean));
  const curves = found.curves.toSorted((a, b) => peak(b) - peak(a)).map((curve) => ({ ...curve, name: curve.class }));
  const isJoined = found.is_ordered && levels.length > 1;
  const row = (level, at) => [level, ...curves.map(({ mean, sem }) => `${short(mean[at])} ± ${short(sem[at])}`)];
  const numbers = table([factor, ...curves.map((curve) => curve.name)], levels.map(row), "table.data");
  return card("Tuning curve",
    h("p", selective_for ? `The study found it selective for ${selective_for}.` : "It is selective for no target."),
    h("div.row.controls", field("Images", choice)),
    curveChart({ positions, ticks: levels.map(cell), curves, isJoined, xLabel: factor, yLabel: "Response" }),
    h("p.faint",
      `Mean ± standard error over ${n_identities} identities of each class.`,
      jitter && ` Each image's level lies within ${jitter} of the reference.`),
    h("details", h("summary", "The numbers"), numbers));
}

function bestCard(id, { best_images, set_key, curves }) {
  const [{ response }] = best_images;
  if (curves.every(({ mean }) => mean.every((value) => value === response))) {
    return card("Best images", h("p", `None: its response to every image is ${short(response)}.`));
  }
  const one = ({ row, ...about }) => {
    const what = about.level == null ? about.class : `${about.class} at ${cell(about.level)}`;
    return tile(`studies/${id}`, set_key, row, about, what, `response ${short(about.response)}`);
  };
  return card("Best images", h("div.tiles", best_images.map(one)));
}

export function unitView(id, unit, set) {
  const bar = progressBar();
  // With a name of its own, the job is not shared with another page, which would delete it.
  const spec = { ...unit, study: id, set, name: `Viewed at ${new Date().toISOString()}` };
  const show = ({ summary }) => {
    const sets = summary.sets.map((name) => [name, SET_NAMES[name]]);
    const choice = jumpSelect(sets, summary.set, (name) => unitAddress(id, unit, name));
    return [tuningCard(summary, choice), bestCard(id, summary)];
  };
  const whose = [unit.model, ...labelTexts({ seed: unit.seed, ...unit.labels })].join(", ");
  const title = h("h2", `Unit ${unit.unit} of ${unit.layer} in ${whose}`);
  const measured = complete("inspections", spec, { onStatus: bar.update, keep: false });
  return [
    h("div.heading", title, link(`#/studies/${id}/units`, "All units")),
    later(measured.then(show), card("Measuring its responses", bar.element)),
  ];
}
