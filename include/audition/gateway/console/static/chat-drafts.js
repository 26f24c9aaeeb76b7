// What is typed into a chat and not yet sent. It stays in this tab, for whoever typed it.

import { $, $$ } from "./page.js";

const PREFIX = "chat ";
const owner = $(".account span")?.textContent;
const otherTabs = new BroadcastChannel("sign-out");

/** A browser may be set to refuse storage, or have none left. The chat then works without. */
function stored(use) {
  try {
    return use(sessionStorage);
  } catch {
    return null;
  }
}

export const readDraft = (url) => stored((all) => JSON.parse(all.getItem(`${PREFIX}${owner} ${url}`)));

export const saveDraft = (url, draft) =>
  stored((all) => all.setItem(`${PREFIX}${owner} ${url}`, JSON.stringify(draft)));

function forget(isUnwanted) {
  const keys = stored(Object.keys) ?? [];
  for (const key of keys) if (key.startsWith(PREFIX) && isUnwanted(key)) sessionStorage.removeItem(key);
}

function signedOut() {
  $$("chat-panel").forEach((panel) => panel.replaceWith("You have signed out."));
  forget(() => true);
}

// With nobody signed in, a session may only have expired.
if (owner) forget((key) => !key.startsWith(`${PREFIX}${owner} `));

otherTabs.onmessage = signedOut;
$(".account")?.addEventListener("submit", () => {
  signedOut();
  otherTabs.postMessage(null);
});
