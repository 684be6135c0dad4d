import { Problem, signIn } from "../api.js";
import { h } from "../dom.js";
import { field, form, heading } from "../widgets.js";

export function signInPage(then) {
  const key = h("input", { type: "password", required: true, autofocus: true, pattern: "[ -~]+" });
  const remember = h("input", { type: "checkbox" });
  const hint = [h("code", "invarlab serve"), " prints where it is kept. On a shared server, ask whoever runs it."];
  const fields = [field("API key", key, hint), h("label", remember, " Stay signed in on this browser")];
  return h("section.card.narrow", heading("Sign in"), form(fields, "Sign in", async () => {
    await signIn(key.value.trim(), remember.checked).catch((error) => {
      throw error.status === 401 ? new Problem(401, { detail: "This server does not know that key." }) : error;
    });
    await then();
  }));
}
