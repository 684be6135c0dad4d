import { getAll, remove } from "../api.js";
import { h } from "../dom.js";
import { count, some } from "../format.js";
import { hasResults, jobList, jobPage, useAs } from "../jobs.js";
import { start, uploadFrom } from "../uploading.js";
import { card, empty, facts, field, form, heading, pagedTable } from "../widgets.js";
import { axisFields, contactSheet, orientationCard, previewName } from "./orientation.js";

const MOST_SHOWN_UNASKED = 2000;
const HINT = `Meshes need the file's axes that point up and to the front, unless they are ModelNet10 or GLB. Guess if
  need be: you can correct them on the contact sheet. Only images of over 8 bits may need a white level.`;

function importSettings({ orientation, white_level } = {}) {
  const axes = axisFields(orientation, { optional: true });
  const white = h("input", { type: "number", min: 0, step: "any", value: white_level, placeholder: "Such as 4095" });
  return {
    element: [
      h("div.row", field("Up", axes.up), field("Front", axes.front), field("White level", white)),
      h("p", h("small", HINT)),
    ],
    read: () => ({ orientation: axes.read(), white_level: white.value ? Number(white.value) : null }),
  };
}

export async function collectionsPage() {
  const file = h("input", { type: "file", accept: ".zip", required: true });
  const [name, settings] = [h("input"), importSettings()];
  const layout = "One folder for each class. Meshes may be OFF, OBJ, PLY, STL or GLB; images PNG, JPEG, TIFF and others.";
  const fields = [field("Zip file", file, layout), field("Name", name, "By default the file's"), settings.element];
  const send = (outcome) =>
    start("collections", async () => ({
      name: name.value.trim() || file.files[0].name.replace(/\.zip$/i, ""),
      ...settings.read(),
      upload: await uploadFrom(file, outcome),
    }));
  const none = empty("No collections yet", "Upload one above. The examples use built-in furniture, and need none.");
  return [
    heading("Collections", "Meshes or images, with their classes."),
    card("Upload a collection", form(fields, "Upload", send)),
    await jobList("collections", none),
  ];
}

async function removePreviews(id) {
  const previews = (await getAll("stimulus-sets?limit=500")).filter((each) => each.name === previewName(id));
  await Promise.all(previews.map((each) => remove(`stimulus-sets/${each.id}`)));
}

/** An import never changes, so that studies of it stay true. New settings make another. */
async function importAgain(job, changes, replace) {
  const id = await start("collections", async () => {
    if (replace) await removePreviews(job.id);
    return { ...job.spec, ...changes };
  });
  if (replace && id !== job.id) await remove(`collections/${job.id}`);
}

function contents({ content, classes, n_images, columns, ignored, duplicates, conversions }) {
  const identities = classes.reduce((sum, each) => sum + each.n_identities, 0);
  const images = `${count(n_images, "image")} of ${count(identities, "identity", "identities")}`;
  return card("What was found", facts([
    ["Content", content === "images" ? images : count(identities, "mesh", "meshes")],
    ["Classes", some(classes.map((each) => each.name))],
    ["Manifest columns", columns.join(", ")],
    ["Converted", Object.entries(conversions).map(([what, n]) => `${what} (${n})`).join(", ")],
    ["Ignored files", some(ignored)],
    ["Identical files", some(duplicates.map((group) => group.join(" = ")))],
  ]));
}

function imagesCard({ id, summary: { classes, n_images } }) {
  const sheet = () => contactSheet({ name: previewName(id), collection: id });
  const ask = h("button", { onclick: () => ask.replaceWith(sheet()) }, `Prepare all ${count(n_images, "image")}`);
  return [
    card("Contact sheet", n_images > MOST_SHOWN_UNASKED ? ask : sheet()),
    card("Classes", pagedTable(["Class", "Identities"], classes, (each) => [each.name, each.n_identities])),
  ];
}

export function collectionPage({ id }) {
  function content(job) {
    if (hasResults(job)) {
      const correct = (changes, replace) => importAgain(job, changes, replace);
      return [contents(job.summary), job.summary.content === "images" ? imagesCard(job) : orientationCard(job, correct)];
    }
    const settings = importSettings(job.spec);
    const again = form(settings.element, "Import again", () => importAgain(job, settings.read(), true));
    return job.spec.upload && card("Import the same file again", again);
  }
  return jobPage("collections", id, { content, actions: useAs("objects"), onDelete: () => removePreviews(id) });
}
