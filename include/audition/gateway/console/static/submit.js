// The submit form.

import { $, $$, complain, fillFrom, patch, post } from "./page.js";

function linkPresets(group) {
  const select = $("select", group);
  group.addEventListener("input", ({ target }) => {
    if (target === select) fillFrom(select);
    else select.value = "custom";
    if (select.value === "custom") $("details", group).open = true;
  });
}

/** After a pause in the typing, and with one request at a time. */
function keepPreviewing(panel) {
  const form = panel.closest("form");
  let timer, stale;

  async function refresh() {
    stale = true;
    if (panel.ariaBusy) return;
    panel.ariaBusy = "true";
    while (stale) {
      stale = false;
      const failure = await post(panel.dataset.preview, new FormData(form)).then(patch, (e) => e);
      complain($("[role=alert]", panel), failure);
    }
    panel.ariaBusy = null;
  }

  form.addEventListener("input", () => {
    clearTimeout(timer);
    timer = setTimeout(refresh, panel.dataset.delay);
  });
  if (form.elements.model_repo.value) refresh();
}

$$("[data-formatter]").forEach(linkPresets);
$$("[data-preview]").forEach(keepPreviewing);
