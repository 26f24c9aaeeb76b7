// The list of submissions.

import { $$ } from "./page.js";

function needTwoTicks(button) {
  const update = () => (button.disabled = $$("[form=compare]:checked").length < 2);
  document.addEventListener("change", update);
  window.addEventListener("pageshow", () => setTimeout(update)); // going back restores the ticks
  update();
}

$$("#compare button").forEach(needTwoTicks);
