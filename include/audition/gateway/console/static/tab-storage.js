// What a tab keeps for one person. It goes when they sign out, in any tab, or when another signs in.

import { $ } from "./page.js";

const { person } = document.body.dataset;
const otherTabs = new BroadcastChannel("sign-out");
let signedOut = false;

/** A browser may forbid storage, or have none left. The pages work without it. */
function stored(use) {
  try {
    return use(sessionStorage);
  } catch {
    return null;
  }
}

export const readStored = (key) => stored((all) => JSON.parse(all.getItem(key)));
export const store = (key, value) => signedOut || stored((all) => all.setItem(key, JSON.stringify(value)));

export function onSignOut(handle) {
  otherTabs.addEventListener("message", handle);
  $(".account")?.addEventListener("submit", handle);
}

// With nobody signed in, a session may only have expired.
if (person && readStored("person") !== person) {
  stored((all) => all.clear());
  store("person", person);
}

$(".account")?.addEventListener("submit", () => otherTabs.postMessage(null));
onSignOut(() => {
  signedOut = true;
  stored((all) => all.clear());
});
