// The REST API. The key travels only in a header; a read-only cookie serves images and downloads.

const KEY = "invarlab key";
const UNREACHABLE = "The server does not answer. Check that it is running.";

export class Problem extends Error {
  constructor(status, { detail, errors = [] }) {
    super(detail);
    Object.assign(this, { status, errors });
  }
}

let visit = new AbortController();
let sessionBegan = 0;

/** Stops all that the last page was still reading. */
export function beginVisit() {
  visit.abort();
  visit = new AbortController();
  return visit.signal;
}

export const visitSignal = () => visit.signal;
export const storedKey = () => sessionStorage.getItem(KEY) ?? localStorage.getItem(KEY);
const authorization = (key = storedKey()) => ({ Authorization: `Bearer ${key}` });

function problemOf(status, text) {
  if (status === 401 && storedKey()) signOut();
  try {
    return new Problem(status, JSON.parse(text));
  } catch {
    return new Problem(status, { detail: status ? `The server answered with status ${status}.` : UNREACHABLE });
  }
}

async function call(url, options) {
  const response = await fetch(url, options).catch((error) => {
    throw error.name === "AbortError" ? error : problemOf(0, "");
  });
  if (!response.ok) throw problemOf(response.status, await response.text());
  return response.status === 204 ? null : response.json();
}

async function beginSession(key) {
  await call("/session", { method: "POST", headers: authorization(key) });
  sessionBegan = Date.now();
}

export async function renewSession(afterMinutes) {
  if (storedKey() && Date.now() - sessionBegan > afterMinutes * 60_000) await beginSession(storedKey());
}

export async function signIn(key, remember) {
  await beginSession(key);
  (remember ? localStorage : sessionStorage).setItem(KEY, key);
}

export async function signOut() {
  for (const storage of [sessionStorage, localStorage]) storage.removeItem(KEY);
  await fetch("/session", { method: "DELETE" }).finally(() => location.reload());
}

export const query = (values) =>
  `?${new URLSearchParams(Object.entries(values).filter(([, value]) => value != null))}`;
export const escaped = (path) => path.split("/").map(encodeURIComponent).join("/");
export const get = (path, signal = visit.signal) =>
  call(path.startsWith("/") ? path : `/v1/${path}`, { headers: authorization(), signal });
export const remove = (path) => call(`/v1/${path}`, { method: "DELETE", headers: authorization() });

/** A body that is text is YAML. */
export function post(path, body) {
  const isText = typeof body === "string";
  const headers = { ...authorization(), "Content-Type": `application/${isText ? "yaml" : "json"}` };
  return call(`/v1/${path}`, { method: "POST", headers, body: isText ? body : JSON.stringify(body) });
}

export async function getAll(path, most = Infinity) {
  const items = [];
  for (let next = path; next && items.length < most; ) {
    const page = await get(next);
    items.push(...page.items);
    next = page.next;
  }
  return items;
}

/** Reports a job's status until it ends. Browsers allow too few open streams to hold one for each. */
export async function follow(path, onStatus = () => {}, onOutage = () => {}) {
  const { signal } = visit;
  for (let pause = 150; ; pause = Math.min(pause * 1.5, 1500)) {
    try {
      const status = await get(path, signal);
      onStatus(status);
      if (status.state !== "running") return status;
    } catch (error) {
      if (!(error instanceof Problem) || (error.status && error.status < 500)) throw error;
      onOutage(error);
    }
    await new Promise((resolve) => setTimeout(resolve, pause));
  }
}

/** Submits a small job, and waits for it to succeed. With `keep: false` it leaves nothing behind. */
export async function complete(noun, spec, { onStatus, keep = true } = {}) {
  const { signal } = visit;
  const path = `${noun}/${(await post(noun, spec)).id}`;
  try {
    signal.throwIfAborted();
    const job = await follow(path, onStatus);
    if (job.state === "succeeded") return job;
    const { detail, field } = job.error ?? { detail: "It was cancelled." };
    throw new Problem(422, { detail, errors: field ? [{ field, detail }] : [] });
  } finally {
    if (!keep) await remove(path);
  }
}

/** The browser streams the file from disk. Only XMLHttpRequest tells how much has gone. */
export function upload(file, onProgress, signal) {
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    request.open("POST", "/v1/uploads");
    request.setRequestHeader("Authorization", authorization().Authorization);
    request.setRequestHeader("Content-Type", "application/octet-stream");
    request.upload.onprogress = (event) => onProgress(event.loaded);
    request.onabort = () => reject(signal.reason);
    request.onerror = () => {
      const causes = "The server may be down, or the file above its limit (INVARLAB_MAX_UPLOAD_BYTES).";
      const detail = `The upload of ${file.name} broke off. ${causes}`;
      reject(new Problem(0, { detail }));
    };
    request.onload = () => {
      if (request.status === 201) resolve(JSON.parse(request.responseText).id);
      else reject(problemOf(request.status, request.responseText));
    };
    signal.addEventListener("abort", () => request.abort());
    request.send(file);
  });
}
