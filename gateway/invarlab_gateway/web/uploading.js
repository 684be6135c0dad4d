// Sending a form's files, with progress, and then starting the job that reads them.

import { post, upload, visitSignal } from "./api.js";
import { fill, h } from "./dom.js";
import { bytes } from "./format.js";

// A form that is corrected and sent again does not send its files twice.
const uploaded = new WeakMap();

/** The upload id of the input's file, if it has one. */
export async function uploadFrom(input, outcome) {
  const [file] = input.files;
  if (!file || uploaded.has(file)) return uploaded.get(file);
  const [bar, text] = [h("progress", { value: 0, max: file.size, "aria-label": "Upload" }), h("span.faint")];
  const [stop, warn] = [new AbortController(), (event) => event.preventDefault()];
  const show = (sent) => {
    bar.value = sent;
    const sending = `Sending ${file.name}: ${bytes(sent)} of ${bytes(file.size)} `;
    fill(text, sent < file.size ? sending : `Storing ${file.name}… `);
  };
  fill(outcome, bar, text, h("button.plain", { type: "button", onclick: () => stop.abort() }, "Stop"));
  show(0);
  addEventListener("beforeunload", warn);
  try {
    uploaded.set(file, await upload(file, show, stop.signal));
  } finally {
    removeEventListener("beforeunload", warn);
  }
  return uploaded.get(file);
}

/** Opens the new job's page, unless the user has gone elsewhere while `makeSpec` uploaded. */
export async function start(noun, makeSpec) {
  const visit = visitSignal();
  const { id } = await post(noun, await makeSpec());
  if (!visit.aborted) location.hash = `#/${noun}/${id}`;
  return id;
}
