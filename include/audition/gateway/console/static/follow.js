// A page that keeps itself up to date, for as long as the server sends it with a #follow.

import { $, $$, ask, complain, patch, sleep } from "./page.js";

const RETRY_SECONDS = 5;

/** The answer has only the lines that are new. The log follows them unless it was scrolled up. */
function extendLog(log, lines) {
  const atEnd = log.scrollHeight - log.scrollTop - log.clientHeight < 20;
  log.append(...lines);
  if (atEnd) log.scrollTop = log.scrollHeight;
}

async function follow(notice) {
  const log = $("#log");
  let { next = location.href, seconds } = notice.dataset;
  let chosen, wake;
  if (log) log.scrollTop = log.scrollHeight;

  // A link such as a chart's period changes the query, and the page is not loaded again.
  document.addEventListener("click", (event) => {
    const link = event.target.closest("a[data-in-place]");
    if (!link || !seconds || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    history.replaceState(history.state, "", link.href);
    chosen = new URL(link.href).searchParams;
    wake();
  });

  while (seconds) {
    if (!chosen) await Promise.race([sleep(seconds), new Promise((resolve) => (wake = resolve))]);
    if (document.hidden && !chosen) continue;
    const url = new URL(next, location.href);
    chosen?.forEach((value, name) => url.searchParams.set(name, value));
    [next, chosen] = [url.href, null];
    try {
      const page = await ask(next);
      ({ next = url.href, seconds } = $("#follow", page)?.dataset ?? {});
      const lines = log && [...$("#log", page).children];
      patch(page);
      if (log) extendLog(log, lines);
      complain(notice, null);
    } catch (error) {
      complain(notice, new Error(`This page is not up to date. ${error.message}`));
      await sleep(RETRY_SECONDS);
    }
  }
}

$$("#follow").forEach(follow);
