// Chats and battles. The gateway holds the chat, and answers each change with its newest turns.
// What is typed and not yet sent is a draft, which stays in the tab.

import { PersonaEditor } from "./chat-persona.js";
import { $, $$, answerTo, ask, complain, fragmentOf, patch, post, sleep } from "./page.js";
import { onSignOut, readStored, store } from "./tab-storage.js";

const LONGEST_POLL_SECONDS = 5;
const PLACEHOLDERS = { ready: "Say something", writing: "Wait for the reply", voting: "Vote to go on" };
const IME_KEY_CODE = 229; // Safari ends a composition before it tells of the Enter that did so

const asJson = (body) => ({
  method: "POST",
  headers: { "Content-Type": "application/json" },
  body: JSON.stringify(body),
});

async function* eventsOf(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = ""; ; ) {
    const { value, done } = await reader.read().catch(() => {
      throw new Error("The connection to the gateway broke off.");
    });
    if (done) return;
    const events = (rest + value).split("\n\n");
    rest = events.pop();
    yield* events.map((event) => JSON.parse(event.slice("data: ".length)));
  }
}

/** A custom element, because on a submission's page it appears only once the model is up. */
class ChatPanel extends HTMLElement {
  async connectedCallback() {
    this.url = this.dataset.url;
    const cameWithPage = Boolean($(".talk", this));
    for (let pause = 1; !$(".talk", this); pause = Math.min(2 * pause, 60)) {
      await ask(this.url).then(
        (content) => this.replaceChildren(content),
        (error) => (($("p", this).textContent = error.message), sleep(pause)),
      );
      if (!this.isConnected) return;
    }
    this.input = $("[name=message]", this);
    this.editor = new PersonaEditor($(".persona", this));
    this.listen();
    this.restoreDraft();
    this.update();
    if (cameWithPage && this.hasBegun) this.reveal();
    if (this.state === "writing") await this.poll();
  }

  get turns() {
    return $(".turns", this);
  }

  get state() {
    return this.turns.dataset.state;
  }

  get chatId() {
    return this.turns.dataset.version.split(":")[0];
  }

  get hasBegun() {
    return Boolean($(".exchange", this));
  }

  listen() {
    const on = (type, selector, handle) =>
      this.addEventListener(type, (event) => {
        const element = event.target.closest(selector);
        if (element) Promise.resolve(handle(element, event)).catch((error) => this.complain(error));
      });
    on("submit", ".composer", (_, event) => (event.preventDefault(), this.send()));
    on("keydown", "[name=message]", (_, event) => {
      if (event.key !== "Enter" || event.shiftKey || event.isComposing || event.keyCode === IME_KEY_CODE) return;
      event.preventDefault();
      return this.send();
    });
    on("input", "[name=message]", () => this.keep({ sentAt: undefined }));
    on("input", ".persona [name]", () => (this.editor.changed(true), this.keepPersona()));
    on("change", ".persona select", (list) => this.choose(list.value));
    on("click", "[data-undo]", () => this.choose(this.editor.chosen));
    on("click", "[data-break]", () => this.breakLine());
    on("click", "[data-stop]", () => this.stop());
    on("click", "[data-restart]", async () => (await this.confirm("restart")) && this.restart());
    on("click", "[data-earlier]", (button) => this.showEarlier(button));
    on("click", "[data-thumb] button", (button) => this.thumb(button));
    on("click", "[data-vote] button", ({ parentElement, value }) =>
      this.change(async () => this.show(await post(parentElement.dataset.vote, { winner: value }))),
    );
  }

  restoreDraft() {
    const draft = readStored(this.url) ?? {};
    // A chat gets another id only by being erased, and its draft goes with it.
    this.draft = draft.chatId && draft.chatId !== this.chatId ? {} : draft;
    this.input.value = this.draft.message ?? "";
    if (this.draft.persona) this.editor.fill(this.draft.persona, this.draft.edited);
  }

  keep(changes) {
    Object.assign(this.draft, { chatId: this.chatId, message: this.input.value }, changes);
    store(this.url, this.draft);
  }

  keepPersona() {
    this.keep({ persona: this.editor.value, edited: this.editor.edited });
    this.showGreeting();
  }

  show(fragment) {
    const [before, turns] = [this.turns.dataset, $(".turns", fragment)];
    const { version, state, failure, news } = turns.dataset;
    if (version === before.version && state === before.state && failure === before.failure) return;
    this.turns.replaceWith(turns);
    $(".spoken", this).textContent = failure ? "" : (news ?? "");
    this.update();
    // Not for somebody who has turned to another part of the page meanwhile.
    if (document.activeElement === document.body || $(".talk", this).contains(document.activeElement)) {
      ($("[data-vote]", this) ?? this.input).focus({ preventScroll: true });
      this.reveal();
    }
  }

  /** Brings all else in line with the turns. */
  update() {
    const { version, failure, returned } = this.turns.dataset;
    const { input, draft } = this;
    if (draft.chatId && draft.chatId !== this.chatId) draft.persona = undefined; // just erased
    if (draft.sentAt !== undefined && draft.sentAt !== version) {
      if ($$(".user [data-said]", this).at(-1)?.textContent === input.value) input.value = "";
      draft.sentAt = undefined;
    }
    if (failure && draft.returnedAt !== version) {
      if (!input.value.includes(returned)) input.value = [returned, input.value].filter(Boolean).join("\n");
      draft.returnedAt = version;
    }
    this.keep();
    this.complain(failure && new Error(`${failure} Your message is back in the box below.`));
    this.showGreeting();
    this.enableControls();
  }

  /** Lets the user do only what can come next: wait, vote or write. */
  enableControls() {
    const locked = Boolean(this.busy) || this.state !== "ready";
    this.input.readOnly = $(".composer .primary", this).disabled = $("[data-break]", this).disabled = locked;
    this.input.placeholder = PLACEHOLDERS[this.state];
    $("[data-stop]", this).hidden = this.state !== "writing";
    $("[data-restart]", this).hidden = !this.hasBegun || this.state === "writing";
    this.editor.list.disabled = this.state === "writing";
  }

  showGreeting() {
    const turn = $("[data-greeting]", this);
    if (!turn) return;
    const { name, greeting } = this.editor.value.persona;
    $("bdi", turn).textContent = name;
    $("[data-said]", turn).textContent = greeting;
    turn.hidden = !greeting;
  }

  /** The composer, unless that would hide the start of the newest replies. */
  reveal() {
    $(".composer", this).scrollIntoView({ block: "nearest" });
    const newest = $(".exchange:last-child > :last-child", this);
    if (newest?.getBoundingClientRect().top < 0) newest.scrollIntoView();
  }

  complain(error) {
    complain($("[role=alert]", this), error || null);
    $("[data-sign-in]", this).hidden = error?.status !== 401;
  }

  /** After a failure, only the gateway knows whether the change was made. */
  async change(work) {
    if (this.busy) return;
    this.busy = true;
    this.complain(null);
    this.enableControls();
    try {
      await work();
    } catch (error) {
      const before = this.turns;
      await this.refresh().catch(() => {});
      // Where the turns have changed, they show what became of it.
      if (this.turns === before || (error.status && !this.turns.dataset.failure)) this.complain(error);
    }
    this.busy = false;
    this.enableControls();
    if (this.state === "writing") await this.poll();
  }

  async refresh() {
    this.show(await ask(`${this.url}/turns`));
  }

  /** For a reply whose stream this page does not have, as after a reload. */
  async poll() {
    for (let pause = 0.5; this.state === "writing"; pause = Math.min(1.5 * pause, LONGEST_POLL_SECONDS)) {
      await sleep(pause);
      if (this.busy || !this.isConnected) return;
      await this.refresh().catch((error) => this.complain(error));
    }
  }

  /** The message leaves the composer only once the gateway has stored it. */
  async send() {
    if (this.input.readOnly || !this.input.value.trim()) return;
    const { version } = this.turns.dataset;
    const request = asJson({ version, message: this.input.value, ...this.editor.value });
    this.keep({ sentAt: version });
    this.input.focus({ preventScroll: true });
    this.stream = new AbortController();
    await this.change(async () => {
      const { signal } = this.stream;
      try {
        for await (const event of eventsOf(await answerTo(`${this.url}/messages`, { ...request, signal }))) {
          if (event.error) throw new Error(event.error.message);
          if (event.text) this.append(event.text);
          if (event.turns && this.draft.sentAt !== undefined) this.input.value = "";
          if (event.turns) this.show(fragmentOf(event.turns));
        }
      } catch (error) {
        if (!signal.aborted) throw error;
      }
    });
  }

  append(text) {
    const { top } = this.input.getBoundingClientRect();
    $(".writing [data-said]", this)?.append(text);
    if (top > 0 && top < innerHeight) $(".composer", this).scrollIntoView({ block: "nearest" });
  }

  async stop() {
    const turns = await post(`${this.url}/stop`, {});
    this.stream?.abort();
    this.show(turns);
  }

  restart() {
    const request = asJson({ version: this.turns.dataset.version, ...this.editor.value });
    return this.change(async () => this.show(await ask(`${this.url}/restart`, request)));
  }

  async choose(name) {
    const { editor } = this;
    const begun = this.hasBegun && name !== editor.chosen;
    try {
      const answer = begun || editor.edited ? await this.confirm("persona", begun) : "keep";
      const original = answer && (await editor.original(name));
      if (editor.list.value !== name) return; // the arrow keys have moved on
      editor.list.value = editor.chosen;
      if (!original) return;
      editor.fill(original, false);
      this.keepPersona();
      if (answer === "restart") await this.restart();
    } catch (error) {
      editor.list.value = editor.chosen;
      throw error;
    }
  }

  /** The value of the button that was pressed. It is empty for Cancel and for Escape. */
  confirm(question, begun) {
    const dialog = $(`[data-question=${question}]`, this);
    $$("[data-if-edited]", dialog).forEach((part) => (part.hidden = !this.editor.edited));
    $$("[data-if-begun]", dialog).forEach((part) => (part.hidden = !begun));
    $$("[data-unless-begun]", dialog).forEach((part) => (part.hidden = begun));
    dialog.returnValue = "";
    dialog.showModal();
    return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue)));
  }

  /** A phone's keyboard has no Shift+Enter. */
  breakLine() {
    const { input } = this;
    input.setRangeText("\n", input.selectionStart, input.selectionEnd, "end");
    input.focus();
    this.keep();
  }

  async showEarlier(button) {
    const earlier = await ask(`${this.url}/turns?before=${button.dataset.earlier}`);
    const nearest = $(".exchange:last-child", earlier);
    button.parentElement.replaceWith(...$(".turns", earlier).children);
    nearest?.focus();
  }

  async thumb(button) {
    await post(button.parentElement.dataset.thumb, { up: button.value });
    $$("button", button.parentElement).forEach((each) => (each.ariaPressed = each === button));
  }
}

customElements.define("chat-panel", ChatPanel);
onSignOut(() => $("chat-panel")?.replaceWith("You have signed out."));

// A page that Back brings out of the browser's memory may be behind, or be somebody else's.
addEventListener("pageshow", ({ persisted }) => persisted && $("chat-panel") && location.reload());

// The server remembers the answer, and applies it to each later message.
document.addEventListener("click", async ({ target }) => {
  const button = target.closest("[data-sharing] button");
  if (!button) return;
  const panel = button.closest("[data-sharing]");
  try {
    patch(await post(panel.dataset.sharing, { share: button.value }));
    $("[data-sharing] button").focus({ preventScroll: true });
  } catch (error) {
    complain($("[data-problem]", panel), error);
  }
});
