// Puts the words of each situation on the page.

import { followsOwn } from "./items.js";
import * as wording from "./wording.js";

export class Display {
  constructor(root, find) {
    this.root = root;
    this.find = find;
  }

  briefing(briefing) {
    this.#write({ title: briefing.title, name: briefing.name, ...wording.task(briefing) });
    this.find("simulated").hidden = !briefing.simulated;
    this.root.classList.toggle("slides", briefing.slides);
    this.root.classList.toggle("several", briefing.questions.length > 1);
    this.find("text-keys").hidden = !briefing.questions.some(({ type }) => type === "text");
  }

  instructions({ briefing: { instructions, name }, rewordings, done }) {
    const welcome = rewordings && done ? "The instructions have changed" : `Welcome, ${name}`;
    this.#write({ instructions, welcome });
  }

  #write(texts) {
    for (const id in texts) Object.assign(this.find(id), { textContent: texts[id], hidden: !texts[id] });
  }

  /** List the keys that steer the image, as pairs of keys and their meaning. */
  keys(pairs) {
    const made = (tag, ...children) => {
      const element = document.createElement(tag);
      element.append(...children);
      return element;
    };
    const term = (keys) => made("dt", ...keys.split(" ").flatMap((key) => [made("kbd", key), " "]));
    this.find("image-keys").replaceChildren(...pairs.flatMap(([keys, meaning]) => [term(keys), made("dd", meaning)]));
  }

  progress(view) {
    Object.assign(this.find("bar"), { max: view.total || 1, value: view.done });
    this.find("count").textContent = wording.progress(view);
    for (const id of ["back", "idle-back"]) this.find(id).hidden = !view.previous;
  }

  item(item, { sequential }, correcting) {
    const { find } = this;
    Object.assign(this.root.dataset, { state: "reading", arm: item.arm });
    const locks = sequential && item.arm === "unaided" && !item.practice;
    const save = locks ? "Lock, and see the model" : "Save and go on";
    find("submit-text").textContent = correcting ? "Save the correction" : save;
    find("back-text").textContent = correcting ? "Cancel" : "Previous";
    find("arm").textContent = wording.ARMS[item.arm];
    find("feedback").textContent = "";
    find("practice").hidden = !item.practice;
    find("correcting").hidden = !correcting;
    find("keep").hidden = !followsOwn(item);
    find("flag").hidden = false;
    this.enlarge(false);
  }

  /** Put the questions away on a phone, or bring them back. */
  enlarge(isLarge = this.find("enlarge").getAttribute("aria-pressed") === "false") {
    this.find("enlarge").setAttribute("aria-pressed", isLarge);
  }

  feedback(words) {
    this.find("feedback").textContent = words;
    this.find("submit-text").textContent = "Go on";
    this.find("flag").hidden = true;
  }

  idle(state, [title, text], hasDate = false) {
    this.root.dataset.state = state;
    this.find("idle-title").textContent = title;
    this.find("idle-text").textContent = text;
    this.find("calendar").hidden = !hasDate;
    this.root.querySelector("dialog[open]:not(#help-dialog)")?.close();
  }

  get hasTrouble() {
    return this.find("status").classList.contains("trouble");
  }

  say(text, trouble = false) {
    const status = this.find("status");
    if (status.textContent !== text) status.textContent = text;
    status.classList.toggle("trouble", Boolean(text) && trouble);
  }
}
