// Stimulus sets, and browsing the images of a set or a study.

import { get, query } from "../api.js";
import { h } from "../dom.js";
import { cell, count, labelTexts } from "../format.js";
import { details, hasResults, jobList, jobPage, useAs } from "../jobs.js";
import {
  card, dialog, download, empty, facts, field, heading, jumpSelect, latest, paged, select, tabs,
} from "../widgets.js";
import { isPreview } from "./orientation.js";
import { filesView, tablesView } from "./results.js";

const PAGE_IMAGES = 42;
const THUMBNAIL = 256;

export async function stimulusSetsPage() {
  const text = "A study shows its own images on its page. Sets made through the API, or for an example, come here.";
  return [
    heading("Stimulus sets", "Images with their manifest, which several studies can share."),
    await jobList("stimulus-sets", empty("No stimulus sets yet", text), (job) => !isPreview(job)),
  ];
}

/** A thumbnail that opens the image at its own size, with what is known of it. */
export function tile(path, set, row, about, ...captions) {
  const src = (size) => `/v1/${path}/images/${row}.png${query({ set, size })}`;
  const enlarged = () => [
    h("img", { src: src(), alt: "" }),
    facts(Object.entries(about).map(([name, value]) => [name, cell(value)])),
    h("p", download(src(), `${about.id.replaceAll("/", "_")}.png`, "Download PNG")),
  ];
  const image = h("img", { src: src(THUMBNAIL), alt: "", loading: "lazy" });
  const onclick = () => dialog(about.id, enlarged(), "Close");
  return h("button.plain", { onclick }, image, captions.map((each) => h("small", each)));
}

async function gallery(path, { key: set, name, n_images }) {
  const read = (more) => get(`${path}/images${query({ set, ...more })}`);
  const { classes, levels } = await read({ limit: 1 });
  const slot = h("div");
  const show = latest(slot);
  const filter = (values) => select([["", "All"], ...values], "", { onchange: () => show(tiles()) });
  const [byClass, byLevel] = [filter(classes), filter(levels)];
  const one = ({ row, manifest }) => {
    const level = manifest.level != null && `level ${cell(manifest.level)}`;
    const [group, identity] = [String(manifest.class), String(manifest.identity)];
    const who = classes.length > 1 && !identity.startsWith(group) ? `${group}/${identity}` : identity;
    // An uploaded manifest holds it as text.
    const scrambled = /^true$/i.test(manifest.scrambled) && "scrambled";
    return tile(path, set, row, manifest, who, [level, scrambled].filter(Boolean).join(", "));
  };
  async function tiles() {
    const chosen = { class: byClass.value || null, level: byLevel.value || null };
    const first = await read({ ...chosen, limit: PAGE_IMAGES });
    if (!first.total) return h("p.faint", "No image has that class and level.");
    return paged(first.total, PAGE_IMAGES, async (offset, limit) => {
      const { items } = offset ? await read({ ...chosen, offset, limit }) : first;
      return h("div.tiles", items.map(one));
    });
  }
  await show(tiles());
  const all = `Download all ${count(n_images, "image")} and their manifest`;
  const zip = download(`/v1/${path}/images.zip${query({ set })}`, `${name}.zip`, all, "a.button");
  const controls = [classes.length > 1 && field("Class", byClass), levels.length > 1 && field("Level", byLevel), zip];
  return { controls, slot };
}

export async function imagesView(path, { set }) {
  const sets = await get(`${path}/image-sets`);
  const chosen = sets.find((each) => each.name === set) ?? sets[0];
  const option = ({ name, labels }) => [name, [name.replace(/-[0-9a-f]{8}$/, ""), ...labelTexts(labels)].join(", ")];
  const address = (set) => `#/${path}/stimuli${query({ set })}`;
  const { controls, slot } = await gallery(path, chosen);
  const which = sets.length > 1 && field("Set", jumpSelect(sets.map(option), chosen.name, address));
  return card(null, h("div.row.controls", which, controls), slot);
}

export function stimulusSetPage({ id, view }, search) {
  const path = `stimulus-sets/${id}`;
  function content(job) {
    if (!hasResults(job)) return details(job);
    return tabs(`#/${path}`, view, {
      Stimuli: () => imagesView(path, search),
      Tables: async () => tablesView(path, await get(`${path}/tables`), search),
      Files: () => filesView(path),
      Details: () => details(job),
    });
  }
  return jobPage("stimulus-sets", id, { content, actions: useAs("objects") });
}
