// One small spec for each kind of study. None downloads anything, since all weights are random.

import { complete, get, getAll } from "../api.js";
import { yaml } from "../format.js";

export const FURNITURE = "builtin:furniture";
export const SIMULATED = "simulated";

const MOST_CLASSES = 4;
const MOST_OBJECTS = 10;
const LEVELS = [0, 45, 90, 135, 180];
const models = (...seeds) => [{ name: "alexnet_caffe", weights: "random", seeds }];
const ONE_NETWORK = { models: models(0), layers: "blocks" };
const fewest = (classes) => Math.min(...classes.map((each) => each.n_identities));
const isReadyMade = ({ n_images, classes }) => n_images > classes.reduce((sum, each) => sum + each.n_identities, 0);

/** The keys that choose about ten objects of a collection. */
function someObjects(summary) {
  if (!summary) return { per_class: 1 };
  const classes = summary.classes.slice(0, MOST_OBJECTS);
  return {
    classes: summary.classes.length > MOST_OBJECTS ? classes.map((each) => each.name) : undefined,
    per_class: Math.min(fewest(classes), Math.floor(MOST_OBJECTS / classes.length)),
  };
}

const factorFor = (summary) => (!summary || summary.classes.every((each) => each.orientation) ? "azimuth" : "rotation");

/** Images as they are. Meshes are first rendered, as a stimulus set. */
async function stimuliOf({ id, name, summary, isSet }) {
  if (isSet || summary?.content === "images") return id;
  const factor = factorFor(summary);
  const design = { collection: id, transform: { [factor]: LEVELS }, ...someObjects(summary) };
  const spec = { name: `Five ${factor}s of ${name}`.slice(0, 255), ...design };
  return (await complete("stimulus-sets", spec)).id;
}

async function simulatedFor(objects, stimuli) {
  const manifest = await getAll(`stimulus-sets/${stimuli}/tables/manifest`);
  const [identities, levels] = ["identity", "level"].map((column) => [...new Set(manifest.map((row) => row[column]))]);
  const regions = { EVC: { invariance: 0.1 }, LOC: { invariance: 0.8 } };
  const simulate = { regions, identities, levels, subjects: 6 };
  return (await complete("recordings", { name: `Simulated responses to ${objects.name}`, simulate })).id;
}

function unitSettings({ id, summary }) {
  const classes = summary?.classes.toSorted((a, b) => b.n_identities - a.n_identities).slice(0, MOST_CLASSES);
  const available = classes ? fewest(classes) : Infinity;
  // The units are chosen on some identities, and classified on others.
  const chosen = Math.max(Math.min(20, Math.floor((available * 2) / 3)), 4);
  const others = Math.max(Math.min(10, available - chosen), 2);
  const alpha = chosen < 8 ? 0.05 : 0.01;
  const factor = summary && isReadyMade(summary) ? { factor: "level" } : { transform: factorFor(summary) };
  return {
    collection: id,
    ...factor,
    classes: classes?.map((each) => each.name) ?? ["chair", "monitor", "sofa", "toilet"],
    models: models(0, 1),
    layers: ["relu5"],
    selectivity: { identities: chosen, alpha },
    unit_types: { identities: others },
    effective_range: { step: factor.transform && 45, held_out_identities: others < 5 ? 0 : others },
  };
}

const withoutBlanks = (value) => JSON.parse(JSON.stringify(value));

// `settings(objects, recording)` gets the chosen collection or set and the recording's id, or null.
export const EXAMPLES = [
  {
    kind: "unit_invariance",
    title: "Single units",
    about: "Which units prefer a class, and over what range do they keep preferring it?",
    name: "Invariant units in untrained networks",
    takes: { recordings: true },
    settings: (objects, recording) => ({ ...(objects && unitSettings(objects)), recordings: recording && [recording] }),
  },
  {
    kind: "pattern_invariance",
    title: "Patterns",
    about: "Does the pattern of responses to an object stay alike when the object turns?",
    name: "Pattern invariance by layer",
    takes: { recordings: true, sets: true },
    async settings(objects, recording) {
      const { id, summary, isSet } = objects ?? {};
      const asTheyAre = isSet || (summary && isReadyMade(summary));
      const shown = asTheyAre
        ? { stimuli: id }
        : { collection: id, transform: { rotation: LEVELS }, presentation: someObjects(summary) };
      const levels = recording && !objects ? (await get(`recordings/${recording}`)).summary.levels : [];
      const reference = levels.includes("0") ? undefined : levels[0];
      return { ...(objects && { ...shown, ...ONE_NETWORK }), recordings: recording && [recording], reference };
    },
  },
  {
    kind: "rsa",
    title: "Representational similarity",
    about: "Which layer's geometry is most like that of each brain region?",
    name: "Layers against regions",
    takes: { recordings: true, sets: true, simulation: true },
    async settings(objects, recording) {
      const stimuli = objects && (await stimuliOf(objects));
      const id = recording === SIMULATED ? await simulatedFor(objects, stimuli) : recording;
      return { ...(objects && { stimuli, ...ONE_NETWORK }), recordings: id && [id], bootstrap: { draws: 200 } };
    },
  },
  {
    kind: "features",
    title: "Features",
    about: "Save a network's responses to images, for analyses of your own.",
    name: "Features of an untrained network",
    takes: { sets: true },
    settings: async (objects) => ({ stimuli: await stimuliOf(objects), ...ONE_NETWORK, readout: "mean" }),
  },
];

export async function specText({ kind, name, settings }, objects, recording) {
  return yaml(withoutBlanks({ kind, name, ...(await settings(objects, recording ?? undefined)) }));
}
