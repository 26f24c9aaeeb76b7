// The admins' pages.

import { $, $$ } from "./page.js";

/** A second click would replace the answer that holds the only copy of a key. */
function sendOnce(form) {
  let sent = false;
  form.addEventListener("submit", (event) => {
    if (sent) event.preventDefault();
    sent = true;
  });
  window.addEventListener("pageshow", () => (sent = false));
}

/** A reload then asks for that page, and does not post the form again. */
function forgetPost(marker) {
  history.replaceState(null, "", marker.dataset.reloadAt);
}

function offerCopy(button) {
  const label = button.textContent;
  button.hidden = !navigator.clipboard; // there is none over plain http
  button.addEventListener("click", async () => {
    await navigator.clipboard.writeText($(button.dataset.copy).textContent);
    button.textContent = "Copied";
  });
  button.addEventListener("blur", () => (button.textContent = label));
}

function offerFile(link) {
  // Without the byte order mark, Excel misreads accents.
  const file = new Blob(["\ufeff", $(link.dataset.save).textContent], { type: "text/csv" });
  link.href = URL.createObjectURL(file);
  link.hidden = false;
}

$$("[data-send-once]").forEach(sendOnce);
$$("[data-reload-at]").forEach(forgetPost);
$$("[data-copy]").forEach(offerCopy);
$$("[data-save]").forEach(offerFile);
