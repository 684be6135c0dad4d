// Shows the page that the address names.

import { beginVisit, renewSession, signOut, storedKey } from "./api.js";
import { fill, h } from "./dom.js";
import { collectionPage, collectionsPage } from "./pages/collections.js";
import { modelPage, modelsPage } from "./pages/models.js";
import { newStudyPage } from "./pages/new_study.js";
import { recordingPage, recordingsPage } from "./pages/recordings.js";
import { referencePage } from "./pages/reference.js";
import { signInPage } from "./pages/sign_in.js";
import { stimulusSetPage, stimulusSetsPage } from "./pages/stimuli.js";
import { studiesPage, studyPage } from "./pages/studies.js";
import { empty, heading, link, problem } from "./widgets.js";

// Each page gets the groups of its pattern, and the address's query.
const ROUTES = [
  [/^studies$/, studiesPage],
  [/^studies\/new$/, newStudyPage],
  [/^studies\/(?<id>\w+)(\/(?<view>\w+))?$/, studyPage],
  [/^collections$/, collectionsPage],
  [/^collections\/(?<id>\w+)$/, collectionPage],
  [/^stimulus-sets$/, stimulusSetsPage],
  [/^stimulus-sets\/(?<id>\w+)(\/(?<view>\w+))?$/, stimulusSetPage],
  [/^recordings$/, recordingsPage],
  [/^recordings\/(?<id>\w+)$/, recordingPage],
  [/^models$/, modelsPage],
  [/^models\/layers$/, modelPage],
];

const main = document.querySelector("main");
const isReference = location.pathname === "/docs";
const nowhere = () => empty("There is no such page", "Check the address.", link("#/studies", "Go to the studies"));

async function pageAt(path, search) {
  if (isReference) return referencePage();
  if (!storedKey()) return signInPage(show);
  await renewSession(1);
  const [pattern, page] = ROUTES.find(([each]) => each.test(path)) ?? [/^/, nowhere];
  return page({ ...pattern.exec(path).groups }, Object.fromEntries(new URLSearchParams(search)));
}

async function show() {
  const [visit, wasOnTab] = [beginVisit(), document.activeElement.matches("main nav a")];
  const [path, search] = (location.hash.slice(2) || "studies").split("?");
  const section = isReference ? "/docs" : `/#/${path.split("/")[0]}`;
  for (const each of document.querySelectorAll("header nav a")) {
    each.ariaCurrent = each.getAttribute("href") === section ? "page" : null;
  }
  document.querySelector("#sign-out").hidden = !storedKey();
  const slow = setTimeout(() => visit.aborted || fill(main, h("p.faint", "Loading…")), 400);
  const content = await pageAt(path, search).catch((error) => [heading("This page cannot be shown"), problem(error)]);
  clearTimeout(slow);
  if (visit.aborted) return;
  fill(main, content);
  document.title = `${main.querySelector("h1, h2").textContent} · invarlab`;
  scrollTo(0, 0);
  (main.querySelector(wasOnTab ? "nav [aria-current]" : "[autofocus]") ?? main).focus({ preventScroll: true });
}

document.querySelector("#skip").addEventListener("click", () => main.focus());
document.querySelector("#sign-out").addEventListener("click", signOut);
addEventListener("hashchange", show);
// If it fails, so will the next request, which says why.
setInterval(() => renewSession(30).catch(() => {}), 60_000);
show();
