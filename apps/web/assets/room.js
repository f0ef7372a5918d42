// The rating page. The server decides what is due; this shows it and sends the answers.

import { Choices, Scales } from "./answers.js";
import { Refusal, Server } from "./server.js";
import { ABSENCE_SECONDS, Stopwatch } from "./stopwatch.js";
import { Viewer } from "./viewer.js";
import * as wording from "./wording.js";

const WAITING_POLL_MS = 20_000;
const BUTTON_KEYS = {
  "?": "help", p: "pause", f: "flag", b: "back", k: "keep", s: "surroundings", h: "explanation",
  z: "fit", "+": "zoom-in", "=": "zoom-in", "-": "zoom-out",
};
const SMALL_SCREEN = matchMedia("(max-height: 600px), (max-width: 640px)");
const PAN_KEYS = { ArrowLeft: [60, 0], ArrowRight: [-60, 0], ArrowUp: [0, 60], ArrowDown: [0, -60] };

let room;

/** Streamlit may mount the component again after a reconnection; the room carries on. */
export function mount(parent) {
  const fresh = parent.querySelector(".room");
  if (!room) {
    room = new Room(fresh);
    new MutationObserver(dismissConnectionError).observe(document.body, { childList: true });
  }
  if (fresh !== room.root) fresh.replaceWith(room.root);
}

/** Streamlit's dialog would block the page long after our own routes are back. */
function dismissConnectionError() {
  const close = document.querySelector('[data-testid="stDialog"] button[aria-label="Close"]');
  close?.click();
  if (close) setTimeout(() => room.settle(), 100);
}

class Room {
  stopwatch = new Stopwatch();
  tiles = new Map();
  item = null;
  busy = false;
  turn = 0;

  constructor(root) {
    this.root = root;
    const find = (this.find = (id) => root.querySelector(`#${id}`));
    this.server = new Server((up) =>
      this.say(up ? "" : "No connection, so nothing new is saved yet. Trying again…", !up),
    );
    this.viewer = new Viewer(find, (...what) => this.server.picture(...what).catch(() => null));

    find("submit").onclick = () => this.submit();
    find("back").onclick = find("idle-back").onclick = () => this.goBack();
    find("answers").oninput = find("answers").onpointerdown = () => this.busy || this.say("");
    find("keep").onclick = () => this.keep();
    for (const name of ["help", "pause", "flag"]) {
      find(name).onclick = () => this.open(name);
      find(`${name}-dialog`).onclose = () =>
        find("answers").matches(":focus-within") ? this.runClock() : this.settle();
    }
    find("send-flag").onclick = () => this.flag();

    for (const sign of ["keydown", "pointerdown", "pointermove", "wheel"]) {
      addEventListener(sign, () => this.watchForIdleness(), { capture: true, passive: true });
    }
    // Capturing keeps Streamlit's own shortcuts from firing.
    addEventListener("keydown", (event) => this.press(event), true);
    addEventListener("pagehide", () => this.keepDraft());
    document.addEventListener("visibilitychange", () => {
      this.runClock();
      this.keepDraft();
      if (!document.hidden) this.refresh();
    });
    setInterval(() => this.view?.state === "waiting" && this.refresh(), WAITING_POLL_MS);
    this.work(async () => this.show(await this.server.call("")));
  }

  /** Do one thing at a time. If the server refuses, say why and show what it says is due. */
  async work(task) {
    if (this.busy) return;
    this.busy = true;
    this.turn++;
    this.runClock();
    if (this.answers) this.answers.frozen = true;
    try {
      await task();
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      await this.recover(error);
    } finally {
      this.busy = false;
      this.settle();
    }
  }

  async recover(refusal) {
    try {
      await this.show(await this.server.call(""));
      if (this.view) this.say(refusal.message, true);
    } catch (error) {
      this.stop("This page cannot go on", error.message);
    }
  }

  /** Show no more cases. What was typed is still there once the reader is signed in again. */
  stop(title, text) {
    this.keepDraft();
    this.item = this.view = null;
    this.say("");
    this.showIdle("signed-out", title, text);
  }

  /** Catch up with other tabs and ended washouts, without disturbing the case in hand. */
  async refresh() {
    const { turn } = this;
    if (this.busy || this.afterFeedback) return;
    const view = await this.server.call("").catch(() => null);
    if (turn !== this.turn || (view?.item && view.item.ticket === this.view?.item?.ticket)) return;
    if (!this.correcting) this.work(async () => this.show(view ?? (await this.server.call(""))));
  }

  async show(view, correcting = false) {
    // Another tab has signed in as someone else, or to another study.
    if (this.briefing && view.briefing && view.briefing.seat !== this.briefing.seat) {
      return this.stop(...wording.displaced(view.briefing, this.briefing));
    }
    const item = correcting ? view.previous : view.item;
    const tile = item && (await this.tile(item.ticket));
    this.keepDraft();
    if (!this.briefing) this.brief(view);
    Object.assign(this, { view, item, correcting, afterFeedback: null });

    const { find } = this;
    Object.assign(find("bar"), { max: view.total || 1, value: view.done });
    find("count").textContent = wording.progress(view);
    for (const id of ["back", "idle-back"]) find(id).toggleAttribute("hidden", !view.previous);
    if (item) this.showItem(item, tile);
    else this.showIdle(view.state, ...wording.idle(view));
    Object.assign(this.root.dataset, { done: view.done, ticket: item?.ticket ?? "" });

    const needed = [view.item?.ticket, view.previous?.ticket, view.upcoming];
    for (const ticket of this.tiles.keys()) if (!needed.includes(ticket)) this.tiles.delete(ticket);
    // After the paint, which loading ahead would otherwise delay.
    if (view.upcoming) requestAnimationFrame(() => setTimeout(() => this.tile(view.upcoming)));
  }

  showItem(item, tile) {
    const { find, correcting } = this;
    Object.assign(this.root.dataset, { state: "reading", arm: item.arm });
    const locks = this.briefing.sequential && item.arm === "unaided" && !item.practice;
    const save = locks ? "Lock, and see the model" : "Save and go on";
    find("submit-text").textContent = correcting ? "Save the correction" : save;
    find("back-text").textContent = correcting ? "Cancel" : "Previous";
    find("arm").textContent = wording.ARMS[item.arm];
    find("feedback").textContent = "";
    find("practice").hidden = !item.practice;
    find("correcting").hidden = !correcting;
    find("keep").hidden = !item.locked;
    find("flag").hidden = false;

    const stored = JSON.parse(sessionStorage.getItem("draft"));
    const draft = stored?.ticket === item.ticket && !correcting ? stored : {};
    this.stopwatch.reset(draft.seconds ?? 0);
    this.answers.describe(item);
    this.answers.draft = draft.answer ?? item.answer;
    this.viewer.show(item, tile);
  }

  showIdle(state, title, text) {
    this.root.dataset.state = state;
    this.find("idle-title").textContent = title;
    this.find("idle-text").textContent = text;
  }

  brief({ briefing, done, state }) {
    const { find } = this;
    this.briefing = briefing;
    const { title, instructions, name } = briefing;
    const texts = { title, instructions, name, welcome: `Welcome, ${name}`, ...wording.task(briefing) };
    for (const id in texts) Object.assign(find(id), { textContent: texts[id], hidden: !texts[id] });
    const fit = () => this.root.classList.toggle("compact", SMALL_SCREEN.matches || briefing.classes.length > 3);
    SMALL_SCREEN.onchange = fit;
    fit();
    find("simulated").hidden = !briefing.simulated;
    this.answers = new (briefing.labelling ? Choices : Scales)(find, briefing.classes, () =>
      find("submit").setAttribute("aria-disabled", this.answers.answer === null),
    );
    if (state === "reading" && !done && !sessionStorage.getItem("draft")) this.open("help");
  }

  tile(ticket) {
    if (!this.tiles.has(ticket)) {
      this.tiles.set(ticket, this.server.picture(ticket, "tile"));
      this.tiles.get(ticket).catch(() => this.tiles.delete(ticket));
    }
    return this.tiles.get(ticket);
  }

  submit(byKey = false) {
    if (this.busy || !this.item) return;
    if (this.afterFeedback) return this.work(() => this.show(this.afterFeedback));
    const { answer } = this.answers;
    if (answer === null) {
      if (!byKey) this.say(this.answers.lack, true);
      return this.answers.focus();
    }
    this.work(async () => {
      this.say("");
      // Most saves are over before this could be read, and it would only flicker.
      const slow = setTimeout(() => this.find("status").textContent || this.say("Saving…"), 200);
      const body = { ticket: this.item.ticket, answer, seconds: this.stopwatch.seconds };
      const path = this.correcting ? "/correction" : "/answer";
      const view = await this.server.call(path, body).finally(() => clearTimeout(slow));
      this.say("✓ Saved");
      if (!view.feedback) return this.show(view);
      this.afterFeedback = view;
      this.find("feedback").textContent = wording.feedback(view.feedback, answer);
      this.find("submit-text").textContent = "Go on";
      this.find("flag").hidden = true;
    });
  }

  goBack() {
    // Asked afresh, since the time for a correction may have run out.
    this.work(async () => {
      const view = await this.server.call("");
      const late = !view.previous && !this.correcting;
      await this.show(view, !late && !this.correcting);
      this.say(late ? "That answer can no longer be changed." : "", late);
    });
  }

  keep() {
    if (!this.busy) this.answers.draft = this.item.locked;
    this.settle();
  }

  flag() {
    const comment = this.find("comment");
    this.work(async () => {
      await this.server.call("/flag", { ticket: this.item.ticket, comment: comment.value });
      comment.value = "";
      this.say("✓ Flagged for the coordinator");
    });
  }

  open(name) {
    if (this.busy && name === "flag") return;
    this.find(`${name}-dialog`).showModal();
    this.runClock();
  }

  get inDialog() {
    return Boolean(this.root.querySelector("dialog[open]"));
  }

  /** Hand control back to the reader. */
  settle() {
    this.runClock();
    if (this.busy || !this.item) return;
    this.answers.frozen = Boolean(this.afterFeedback);
    this.watchForIdleness();
    if (!this.inDialog && !matchMedia("(pointer: coarse)").matches) this.answers.focus();
  }

  runClock() {
    this.stopwatch.run(Boolean(this.item) && !this.busy && !document.hidden && !this.inDialog);
  }

  watchForIdleness() {
    this.stopwatch.noteInput();
    clearTimeout(this.idleTimer);
    const pause = () => this.item && !this.inDialog && this.open("pause");
    this.idleTimer = setTimeout(pause, 1000 * ABSENCE_SECONDS);
  }

  /** So that a refresh loses neither what was typed nor the time spent. */
  keepDraft() {
    if (!this.item || this.correcting) return;
    const { item, answers, stopwatch } = this;
    const draft = { ticket: item.ticket, answer: answers.draft, seconds: stopwatch.seconds };
    sessionStorage.setItem("draft", JSON.stringify(draft));
  }

  say(text, trouble = false) {
    const status = this.find("status");
    if (status.textContent !== text) status.textContent = text;
    status.classList.toggle("trouble", trouble);
  }

  press(event) {
    event.stopPropagation();
    if (this.inDialog || event.ctrlKey || event.metaKey || event.altKey) return;
    const [target] = event.composedPath();
    const button = BUTTON_KEYS[event.key.toLowerCase()];
    if (button) {
      const element = this.find(button === "back" && !this.item ? "idle-back" : button);
      if (element.checkVisibility()) element.click();
    } else if (!this.item) {
      return;
    } else if (event.shiftKey && PAN_KEYS[event.key]) {
      this.viewer.panBy(...PAN_KEYS[event.key]);
    } else if (event.key === "Enter" && target.tagName !== "BUTTON") {
      if (!event.repeat && !this.answers.advance(target, this.correcting)) this.submit(true);
    } else if (!this.answers.press(event.key, target)) {
      return;
    }
    event.preventDefault();
  }
}
