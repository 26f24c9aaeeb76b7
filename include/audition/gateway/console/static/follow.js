// A page that keeps itself up to date.

import { $, $$, ask, complain, patch, sleep } from "./page.js";

async function follow(notice) {
  const log = $("#log");
  let { next, seconds } = notice.dataset;
  log.scrollTop = log.scrollHeight;
  for (;;) {
    await sleep(seconds);
    if (document.hidden) continue;
    try {
      const page = await ask(next);
      ({ next, seconds } = $("#follow", page).dataset);
      const atEnd = log.scrollHeight - log.scrollTop - log.clientHeight < 20;
      log.append(...$("#log", page).children);
      patch(page);
      if (atEnd) log.scrollTop = log.scrollHeight;
      complain(notice, null);
    } catch (error) {
      complain(notice, new Error(`This page is not up to date. ${error.message}`));
      await sleep(5);
    }
  }
}

$$("#follow").forEach(follow);
