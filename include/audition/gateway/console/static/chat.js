// Chats and battles.

import { $, $$, ask, complain, fillFrom, patch, post } from "./page.js";

const personaField = (name) => $(`[name="persona.${name}"]`).value;

function chatRequest(chat) {
  const bot_name = personaField("name").trim() || "Bot";
  const user_name = bot_name === "User" ? "You" : "User";
  const history = $$("[data-speaker]", chat).map((mark) => ({
    sender: mark.dataset.speaker === "bot" ? bot_name : user_name,
    message: $("[data-said]", mark.closest(".turn, .side")).textContent,
  }));
  return {
    bot_name,
    user_name,
    memory: personaField("memory"),
    prompt: personaField("prompt"),
    chat_history: history.filter((turn) => turn.message).slice(-chat.dataset.mostTurns),
  };
}

/** Lets the user do only what can come next: wait, vote or write. */
async function act(chat, work) {
  if (chat.dataset.waiting) return;
  const input = $("[name=message]", chat);
  const settle = (waiting) => {
    chat.dataset.waiting = waiting ? "yes" : "";
    const ballot = $("[data-vote]", chat);
    $(".persona", chat).inert = waiting;
    input.readOnly = $(".composer .primary", chat).disabled = waiting || Boolean(ballot);
    input.placeholder = ballot ? "Vote to go on" : "Say something";
    return ballot ?? input;
  };
  settle(true);
  complain($("[role=alert]", chat), await work(input).catch((error) => error));
  settle(false).focus({ preventScroll: true });
  $(".composer", chat).scrollIntoView({ block: "nearest" });
}

/** The last message goes back to where it was typed, so that it can be sent again. */
function takeBack(turn, input) {
  input.value = $("[data-said]", turn).textContent;
  turn.remove();
}

async function send(chat, input) {
  const turn = $("template", chat).content.firstElementChild.cloneNode(true);
  $("[data-said]", turn).textContent = input.value;
  input.value = "";
  $(".turns", chat).append(turn);
  try {
    const headers = { "Content-Type": "application/json" };
    const body = JSON.stringify(chatRequest(chat));
    turn.after(await ask(chat.dataset.chat, { method: "POST", headers, body }));
  } catch (error) {
    takeBack(turn, input);
    throw error;
  }
}

async function vote(button, input) {
  const battle = button.closest(".battle");
  try {
    patch(await post(button.parentElement.dataset.vote, { winner: button.value }));
  } catch (error) {
    if (error.status === 400) {
      takeBack(battle.previousElementSibling, input); // it has expired
      battle.remove();
    }
    throw error;
  }
}

async function thumb(chat, button) {
  const failure = await post(button.parentElement.dataset.thumb, { up: button.value }).then(
    () => $$("button", button.parentElement).forEach((b) => (b.ariaPressed = b === button)),
    (error) => error,
  );
  complain($("[role=alert]", chat), failure);
}

function showPersona(chat) {
  $("[data-about]", chat).textContent = personaField("memory");
  $(".turn .speaker", chat).textContent = personaField("name");
  $(".turn [data-said]", chat).textContent = personaField("greeting");
  $(".turn", chat).hidden = !personaField("greeting");
}

async function restart(chat) {
  $$(".turns > :not(:first-child)", chat).forEach((turn) => turn.remove());
}

/** The server remembers the answer, and applies it to each later message. */
function setSharing(_, button) {
  const panel = button.closest("[data-sharing]");
  post(panel.dataset.sharing, { share: button.value }).then(patch, (error) =>
    complain($("[data-problem]", panel), error),
  );
}

/** On the document, because a chat appears only once its model is up. */
function onChat(type, selector, handle) {
  document.addEventListener(type, (event) => {
    const element = event.target.closest(selector);
    if (!element) return;
    event.preventDefault();
    handle(element.closest("[data-chat]"), element);
  });
}

onChat("submit", ".composer", (chat) => act(chat, (input) => send(chat, input)));
onChat("click", "[data-vote] button", (chat, button) => act(chat, (input) => vote(button, input)));
onChat("click", "[data-thumb] button", thumb);
onChat("click", "[data-sharing] button", setSharing);
onChat("click", "[data-restart]", (chat) => act(chat, () => restart(chat)));
onChat("input", ".persona details", showPersona);
onChat("change", "#persona", (chat, select) => {
  fillFrom(select);
  showPersona(chat);
  if ($(".turn.user", chat)) act(chat, () => restart(chat));
});
