// A collection's contact sheet, and the form that corrects which way its meshes stand and face.

import { complete, Problem } from "../api.js";
import { h } from "../dom.js";
import { progressBar } from "../jobs.js";
import { card, form, later, link, paged, select, table } from "../widgets.js";

const AXES = ["+X", "-X", "+Y", "-Y", "+Z", "-Z"];
const CLASSES_PER_SHEET = 12;
const SHEET_ROWS = 12;
const PREVIEW = "Contact sheet of collection ";

export const previewName = (id) => PREVIEW + id;
export const isPreview = (job) => job.name?.startsWith(PREVIEW);

const opposite = (axis) => (axis[0] === "+" ? "-" : "+") + axis[1];

/** Where each axis points in the picture at azimuth 0. Right is the cross product of up and front. */
function directions({ up, front }) {
  const third = [..."XYZ"].find((letter) => letter !== up[1] && letter !== front[1]);
  const isPositive = "XYZX".includes(up[1] + front[1]) === (up[0] === front[0]);
  const right = (isPositive ? "+" : "-") + third;
  return {
    [up]: "up", [opposite(up)]: "down",
    [front]: "toward you", [opposite(front)]: "away from you",
    [right]: "right", [opposite(right)]: "left",
  };
}

export function axisFields(current, { optional, of }) {
  const where = of && current && directions(current);
  const options = AXES.map((axis) => [axis, where ? `${where[axis]} (${axis})` : axis]);
  const blank = optional || !current ? [["", optional ? "Automatic" : "Choose"]] : [];
  const [up, front] = ["up", "front"].map((side) =>
    select([...blank, ...options], current?.[side], { "aria-label": of && `${side} of ${of}` }),
  );
  function read() {
    if (up.value && front.value && up.value[1] !== front.value[1]) return { up: up.value, front: front.value };
    if (optional && !up.value && !front.value) return null;
    throw new Problem(422, { detail: `Choose both up and front${of ? ` of ${of}` : ""}, on different axes.` });
  }
  return { up, front, read };
}

export function contactSheet(spec) {
  const bar = progressBar();
  const sheet = ({ id }) => [
    h("img.picture", { src: `/v1/stimulus-sets/${id}/artifacts/figures/stimuli.png`, alt: "Contact sheet" }),
    h("p", link(`#/stimulus-sets/${id}`, "Browse these images")),
  ];
  return later(complete("stimulus-sets", spec, { onStatus: bar.update }).then(sheet), bar.element);
}

function views(id, classes) {
  const most = Math.min(3, Math.floor(SHEET_ROWS / classes.length), ...classes.map((each) => each.n_identities));
  return contactSheet({
    name: previewName(id),
    collection: id,
    classes: classes.map((each) => each.name),
    per_class: most,
    transform: { azimuth: [0, 45, 90, 135, 180, 270] },
    elevation: 15,
  });
}

export function orientationCard({ id, spec, summary: { classes } }, correct) {
  const isKnown = classes.every((each) => each.orientation);
  const fields = new Map(classes.map((each) => [each.name, axisFields(each.orientation, { of: each.name })]));
  const copy = (from) => {
    for (const each of fields.values()) [each.up.value, each.front.value] = [from.up.value, from.front.value];
  };
  const row = ({ name, n_identities }) => {
    const axes = fields.get(name);
    const toAll = classes.length > 1 && h("button.plain", { type: "button", onclick: () => copy(axes) }, "Use for all");
    return [name, n_identities, axes.up, axes.front, toAll || ""];
  };
  const sheets = paged(classes.length, CLASSES_PER_SHEET, (offset, limit) => {
    const shown = classes.slice(offset, offset + limit);
    const axes = spec.upload && table(["Class", "Meshes", "Its top points", "Its front points", ""], shown.map(row));
    return [isKnown && views(id, shown), axes];
  });
  if (!spec.upload) return card("Contact sheet", sheets);
  const replace = h("input", { type: "checkbox", checked: true });
  const save = () => {
    const chosen = Object.fromEntries([...fields].map(([name, axes]) => [name, axes.read()]));
    const isSame = ({ name, orientation: old }) => old?.up === chosen[name].up && old.front === chosen[name].front;
    if (classes.every(isSame)) throw new Problem(422, { detail: "These are the axes that it already has." });
    return correct({ orientation: null, class_orientations: chosen }, replace.checked);
  };
  const advice = isKnown
    ? `At azimuth 0, every object should stand upright and face you. If a class does not, say below where its top and
      its front point in that first picture.`
    : "The files do not say which way the meshes stand and face. Guess, and then check the contact sheet.";
  const replacing = h("label", replace, " Delete the present import. The corrected one gets a new id.");
  return card("Orientation", h("p", advice), form([sheets, replacing], "Correct the orientation", save));
}
