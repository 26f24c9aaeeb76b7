// What was typed into any form comes back after a reload, or after signing in again.
//
// Drafts are in this tab's storage, under one person's name. Secrets are never in them.

import { $, $$ } from "./page.js";
import { readStored, store } from "./tab-storage.js";

const STORE = "audition-drafts";
const SECRET = "[type=password], [type=file], [autocomplete=one-time-code], [data-secret]";
const NOT_TYPED = "[type=hidden]:not([data-draft]), [type=submit], [readonly]";

const { person, posted } = document.body.dataset;

/** `page` is the last one that was opened. The answer to a form has no address to come back to. */
const load = () => readStored(STORE) ?? { page: null, pages: {} };
const save = (drafts) => store(STORE, drafts);

const isTicked = (control) => ["checkbox", "radio"].includes(control.type);
const property = (control) => (isTicked(control) ? "checked" : "value");
const controlsOf = (form) => [...form.elements].filter((each) => each.matches(":is(input, select, textarea)[name]"));
const hasDraft = (form) => form?.getAttribute("method") === "post";

/** Rows of a table may post to one address, and differ in what they send unseen. */
function nameOf(form) {
  const hidden = $$(`[type=hidden]:not([data-draft], [name=idempotency_key], ${SECRET})`, form);
  return JSON.stringify([form.getAttribute("action"), ...hidden.map((each) => each.value)]);
}

/** Each with a name of its own. */
function typedIn(form) {
  const seen = new Map();
  const typed = controlsOf(form).filter((each) => !each.matches(`${SECRET}, ${NOT_TYPED}`));
  return typed.map((control) => {
    const name = isTicked(control) ? `${control.name}=${control.value}` : control.name;
    seen.set(name, (seen.get(name) ?? 0) + 1);
    return [`${name} ${seen.get(name)}`, control];
  });
}

function keep(form) {
  const drafts = load();
  const values = Object.fromEntries(typedIn(form).map(([name, each]) => [name, each[property(each)]]));
  const hadSecret = controlsOf(form).some((each) => each.matches(SECRET) && each.value);
  drafts.pages[page] = { forms: { ...drafts.pages[page]?.forms, [nameOf(form)]: { values, hadSecret } } };
  save(drafts);
}

function restore(form, { values, hadSecret }) {
  const changed = typedIn(form).filter(([name, each]) => name in values && each[property(each)] !== values[name]);
  for (const [name, control] of changed) {
    control[property(control)] = values[name];
    for (let at = control; (at = at.parentElement.closest("details")); ) at.open = true;
  }
  if (!changed.length && !hadSecret) return;
  form.dataset.restored = "";
  const notice = Object.assign(document.createElement("p"), { className: "notice restored", role: "status" });
  const again = hadSecret ? " Any key, token or file must be given again." : "";
  notice.textContent = `This is as you left it, and has not been sent.${again}`;
  form.prepend(notice);
  form.closest("[popover]")?.showPopover();
}

/** Opening a page anew gives a fresh form, and a form that was sent leads to such a page. */
function arrive(drafts) {
  const [navigation] = performance.getEntriesByType("navigation");
  const own = drafts.pages[page];
  const wanted = own && (own.interrupted || navigation?.type === "reload");
  const waiting = Object.entries(drafts.pages).filter(([at, each]) => at !== page && each.interrupted);
  if (wanted) waiting.push([page, { forms: own.forms }]);
  save({ page, pages: Object.fromEntries(waiting) });
  for (const form of wanted ? $$("form").filter(hasDraft) : []) {
    if (nameOf(form) in own.forms) restore(form, own.forms[nameOf(form)]);
  }
}

/** An accepted form needs no draft, unless the answer only asks to confirm it at the same address. */
function settle(drafts) {
  const forms = $$("form").filter(hasDraft);
  const awaitsConfirming = (name) =>
    forms.some((form) => form.getAttribute("action") === JSON.parse(name)[0] && nameOf(form) !== name);
  if (!Object.keys(drafts.pages[page]?.forms ?? {}).some(awaitsConfirming)) delete drafts.pages[page];
  save(drafts);
}

function interrupt(drafts) {
  Object.values(drafts.pages).forEach((each) => (each.interrupted = true));
  save(drafts);
  const isForAnotherForm = posted && location.href !== $("[name=next]").form.action;
  if (isForAnotherForm && drafts.page) $("[name=next]").value = drafts.page;
}

const page = (posted && load().page) || location.pathname + location.search;

if (person) {
  if (!posted) arrive(load());
  if (posted === "accepted") settle(load());
  const keepOwn = (form) => hasDraft(form) && keep(form);
  document.addEventListener("input", ({ target }) => keepOwn(target.form));
  document.addEventListener("submit", ({ target }) => keepOwn(target));
} else if ($("[name=next]")) {
  interrupt(load());
}
