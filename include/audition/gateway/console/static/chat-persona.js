// The persona beside a chat.

import { $, $$, answerTo } from "./page.js";

export class PersonaEditor {
  constructor(root) {
    this.root = root;
    this.list = $("select", root);
    this.chosen = this.list.value; // the list itself changes before the user has agreed
  }

  get edited() {
    return this.root.hasAttribute("data-edited");
  }

  get value() {
    const fields = $$("[name]", this.root).map((field) => [field.name, field.value]);
    return { chosen: this.chosen, persona: Object.fromEntries(fields) };
  }

  fill({ chosen, persona }, edited) {
    if (![...this.list.options].some(({ value }) => value === chosen)) this.list.add(new Option(chosen, chosen));
    this.list.value = this.chosen = chosen;
    for (const field of $$("[name]", this.root)) field.value = persona[field.name];
    this.changed(edited);
  }

  changed(edited) {
    this.root.toggleAttribute("data-edited", edited);
    $("[data-about]", this.root).textContent = this.value.persona.memory;
  }

  async original(name) {
    const response = await answerTo(`${this.root.dataset.url}?${new URLSearchParams({ name })}`);
    return { chosen: name, persona: await response.json() };
  }
}
