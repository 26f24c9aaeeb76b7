// The submit forms.

import { $, $$, complain, fillFrom, patch, post } from "./page.js";

const MOST_EDITS_KEPT = 5;

/** A preset overwrites the templates. Edited ones are first set aside, in a field of the form. */
function linkPresets(group) {
  const [select, store, undo] = ["select", "[data-edits]", "[data-undo]"].map((each) => $(each, group));
  const controls = $$("details [name]", group);
  const property = (control) => (control.type === "checkbox" ? "checked" : "value");
  const edits = () => JSON.parse(store.value || "[]");
  let isEdited = select.value === "custom";
  const shown = () => (isEdited ? [controls.map((control) => control[property(control)])] : []);

  function setAside(all) {
    const kept = all.slice(0, MOST_EDITS_KEPT); // the newest first
    store.value = kept.length ? JSON.stringify(kept) : "";
    undo.hidden = !kept.length;
  }

  function bringBack() {
    const [last, ...earlier] = edits();
    setAside([...earlier, ...shown()]); // so that pressing it again goes further back
    controls.forEach((control, index) => (control[property(control)] = last[index]));
  }

  group.addEventListener("input", ({ target }) => {
    if (target !== select) {
      select.value = "custom";
    } else if (select.value !== "custom") {
      setAside([...shown(), ...edits()]);
      fillFrom(select);
    } else if (store.value) {
      bringBack();
    }
    isEdited = select.value === "custom";
    if (isEdited) $("details", group).open = true;
  });
  $("button", undo).addEventListener("click", () => {
    select.value = "custom";
    select.dispatchEvent(new Event("input", { bubbles: true }));
    controls[0].focus();
  });
  undo.hidden = !store.value;
}

/** Each problem of the check goes to its field, and a failed check holds Submit back. */
function showCheck(form, panel) {
  const problems = $$("[data-field]", panel);
  for (const note of $$(".problem", form)) {
    const control = form.elements[note.id.replace(/-problem$/, "")];
    const own = problems.filter((each) => each.dataset.field === control.name);
    if (own.length && !control.ariaInvalid) control.closest("details")?.setAttribute("open", "");
    note.textContent = own.map((each) => $("span", each).textContent).join("; ");
    control.ariaInvalid = own.length ? "true" : null;
  }
  $("[data-submit]", form).disabled = Boolean($("[data-failed]", panel));
}

/** After a pause in the typing, and with one request at a time. */
function keepPreviewing(panel) {
  const form = panel.closest("form");
  const isCheck = "check" in panel.dataset;
  let timer, stale;

  async function refresh() {
    [stale, timer] = [true, null];
    if (panel.ariaBusy) return;
    panel.ariaBusy = "true";
    while (stale) {
      stale = false;
      const failure = await post(panel.dataset.preview, new FormData(form)).then(patch, (e) => e);
      complain($("[role=alert]", panel), failure);
      if (isCheck && !failure && !stale && !timer) showCheck(form, panel);
    }
    panel.ariaBusy = null;
  }

  form.addEventListener("input", () => {
    $("[data-submit]", form).disabled = false; // that check was of something else
    clearTimeout(timer);
    timer = setTimeout(refresh, panel.dataset.delay);
  });
  $("[data-again]", panel)?.addEventListener("click", refresh);
  if (form.elements.model_repo?.value || $("[name=member]:checked", form) || "restored" in form.dataset) refresh();
}

/** A form that Back brings out of the browser's memory may have been sent, and its key spent. */
function renewOnBack(key) {
  addEventListener("pageshow", ({ persisted }) => {
    if (persisted) key.value = crypto.getRandomValues(new Uint32Array(4)).join("-");
  });
}

$$("[name=idempotency_key]").forEach(renewOnBack);
$$("[data-formatter]").forEach(linkPresets);
$$("[data-preview]").forEach(keepPreviewing);
