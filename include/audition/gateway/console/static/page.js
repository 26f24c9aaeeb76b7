// The server writes all markup, and escapes it. What the scripts add by themselves goes in as text.

import { morph } from "./morph.js";

export const $ = (selector, within = document) => within.querySelector(selector);
export const $$ = (selector, within = document) => [...within.querySelectorAll(selector)];
export const sleep = (seconds) => new Promise((resolve) => setTimeout(resolve, 1000 * seconds));

export function fragmentOf(html) {
  const parsed = document.createElement("template");
  parsed.innerHTML = html;
  return parsed.content;
}

/** A refusal is thrown, with the server's own words. */
export async function answerTo(url, options) {
  const response = await fetch(url, options).catch(() => {
    throw new Error("The gateway does not answer.");
  });
  if (response.redirected) throw new Error("You are signed out. Reload the page to sign in.");
  if (response.ok) return response;
  const message = $("#refusal", fragmentOf(await response.text()))?.textContent;
  throw Object.assign(new Error(message ?? `The gateway answered HTTP ${response.status}.`), {
    status: response.status,
  });
}

export const ask = async (url, options) => fragmentOf(await (await answerTo(url, options)).text());

export const post = (url, fields) => ask(url, { method: "POST", body: new URLSearchParams(fields) });

export function complain(notice, error) {
  notice.textContent = error?.message ?? "";
  notice.hidden = !error;
}

// Only parts that the server has changed are touched, so a chat or a selection survives.
const served = new Map($$("[data-part]").map((part) => [part.id, part.outerHTML]));

export function patch(fragment) {
  for (const part of $$("[data-part]", fragment)) {
    if (served.get(part.id) === part.outerHTML) continue;
    served.set(part.id, part.outerHTML);
    const shown = document.getElementById(part.id);
    if (shown) morph(shown, part);
  }
}

/** Copies the chosen option's fields into the inputs that are named after its list. */
export function fillFrom(select) {
  const fields = JSON.parse(select.selectedOptions[0].dataset.fields ?? "{}");
  for (const [name, value] of Object.entries(fields)) {
    const input = $(`[name="${select.id}.${name}"]`);
    input[input.type === "checkbox" ? "checked" : "value"] = value;
  }
}
