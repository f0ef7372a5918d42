// The rating page. The server decides what is due; this shows it and sends the answers.

import { Form } from "./answers/form.js";
import { Dialogs } from "./dialogs.js";
import { Display } from "./display.js";
import * as drafts from "./drafts.js";
import { GESTURE_MS, Gestures } from "./gestures.js";
import { stored } from "./items.js";
import { listenToKeys } from "./keys.js";
import { fitQuestions, TOUCH_SCREEN } from "./layout.js";
import { Pictures } from "./media/pictures.js";
import { Slides } from "./media/slides.js";
import { Track } from "./media/track.js";
import { Refusal, Server } from "./server.js";
import { ABSENCE_SECONDS, Stopwatch } from "./stopwatch.js";
import * as wording from "./wording.js";

const WAITING_POLL_MS = 20_000;

export class Room {
  stopwatch = new Stopwatch();
  track = new Track(this.stopwatch);
  item = null;
  busy = false;
  turn = 0;
  rewordings = null;

  constructor(root) {
    this.root = root;
    const find = (this.find = (id) => root.querySelector(`#${id}`));
    this.display = new Display(root, find);
    this.say = (...message) => this.display.say(...message);
    this.server = new Server((up) => this.say(up ? "" : wording.noConnection(this.server.isSending), !up));
    this.dialogs = new Dialogs(this);

    find("submit").onclick = () => this.submit();
    find("back").onclick = find("idle-back").onclick = () => this.goBack();
    // Whoever turns to the image means the next letter to steer it.
    find("viewer").addEventListener("pointerdown", () => this.stopWriting(), true);
    find("enlarge").onclick = () => this.display.enlarge();
    find("keep").onclick = () => this.keep();
    find("leave").onsubmit = () => this.leave();

    for (const sign of ["keydown", "pointerdown", "pointermove", "wheel"]) {
      addEventListener(sign, () => this.watchForIdleness(), { capture: true, passive: true });
    }
    this.gestures = new Gestures(
      () => (this.busy ? null : `${this.turn} ${this.answers?.shifts} ${this.dialogs.current?.id}`),
      () => (this.busy ? (this.typedTooSoon = true) : this.say(wording.TYPED_TOO_SOON, true)),
    );
    listenToKeys(this);
    addEventListener("pagehide", () => this.keepDraft());
    // Back can restore the page as it was, after its reader has signed out.
    addEventListener("pageshow", ({ persisted }) => persisted && location.reload());
    document.addEventListener("visibilitychange", () => {
      this.runClock();
      this.keepDraft();
      if (!document.hidden) this.refresh();
    });
    const isWaiting = () => ["waiting", "no-picture"].includes(root.dataset.state);
    setInterval(() => isWaiting() && this.refresh(), WAITING_POLL_MS);
    this.showDue();
  }

  showDue() {
    this.work(async () => this.show(await this.server.call("")));
  }

  /** Do one thing at a time. If the server refuses, say why and show what it says is due. */
  async work(task) {
    if (this.busy) return;
    Object.assign(this, { busy: true, turn: this.turn + 1, typedTooSoon: false });
    this.runClock();
    if (this.answers) this.answers.frozen = true;
    try {
      await task();
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      await this.recover(error);
    } finally {
      this.busy = false;
      this.gestures.noteChange();
      if (this.typedTooSoon && this.item && !this.display.hasTrouble) this.say(wording.TYPED_TOO_SOON, true);
      this.settle();
    }
  }

  async recover({ message, loss = "" }) {
    try {
      await this.show(await this.server.call(""));
    } catch (error) {
      this.stop(["This page cannot go on", error.message]);
    }
    this.say(this.view ? `${message} ${loss}`.trim() : loss, true);
  }

  /** Show no more cases. What was typed is still there once the reader is signed in again. */
  stop(reason) {
    this.keepDraft();
    this.item = this.view = null;
    this.medium?.clear();
    this.medium?.stock(null);
    this.say("");
    this.display.idle("signed-out", reason);
  }

  leave() {
    this.stop(["Signing out…", ""]);
    drafts.forgetAll();
  }

  /** Catch up with other tabs and ended washouts, without disturbing the case in hand. */
  async refresh() {
    const { turn } = this;
    if (this.busy) return;
    const view = await this.server.call("").catch(() => null);
    if (turn !== this.turn) return;
    if (view && this.item && view.briefing.seat === this.briefing.seat) {
      const engaged = this.correcting || this.afterFeedback || this.find("flag-dialog").open;
      if (engaged || view.item?.ticket === this.item.ticket) return;
    }
    this.work(async () => this.show(view ?? (await this.server.call(""))));
  }

  async show(view, correcting = false) {
    // Another tab has signed in as someone else, or to another study.
    if (this.briefing && view.briefing && view.briefing.seat !== this.briefing.seat) {
      return this.stop(wording.displaced(view.briefing, this.briefing));
    }
    if (!this.briefing) this.brief(view.briefing);
    if (view.rewordings !== this.rewordings) {
      if (!view.briefing) return this.show(await this.server.call(""), correcting);
      this.rewordings = view.rewordings;
      this.display.instructions(view);
    }
    const wanted = correcting ? view.previous : view.item;
    const loaded = wanted && (await this.medium.load(wanted));
    const item = loaded ? wanted : null;
    this.keepDraft();
    Object.assign(this, { view, item, correcting: Boolean(item) && correcting, afterFeedback: null });

    this.display.progress(view);
    if (item) this.showItem(item, loaded);
    else if (wanted) this.display.idle("no-picture", wording.missingPicture(view, this.briefing));
    else this.display.idle(view.state, wording.idle(view), Boolean(view.opens_at));
    Object.assign(this.root.dataset, { done: view.done, ticket: item?.ticket ?? "" });
    if (!item) this.medium.clear();
    this.medium.stock(view);
  }

  showItem(item, loaded) {
    const { find, correcting } = this;
    this.display.item(item, this.briefing, correcting);
    const draft = correcting ? {} : drafts.draftFor(item.ticket);
    this.stopwatch.reset(draft.seconds ?? 0);
    this.track.reset(draft.track ?? []);
    const { hasCaret } = this; // It may be in a question that this case does not ask.
    this.answers.describe(item);
    this.answers.draft = draft.answer ?? stored(item, "answer");
    if (!find("more").hidden) find("answers").scrollTop = 0;
    if (hasCaret) this.answers.focus();
    this.medium.show(item, loaded, this.view);
    if ((!this.view.done || this.rewordings) && !drafts.wasBriefed(this.edition)) this.dialogs.open("help");
  }

  /** Names this reader's instructions, as they are now worded. */
  get edition() {
    return `${this.briefing.seat}${this.rewordings}`;
  }

  brief(briefing) {
    const { find, server, display } = this;
    this.briefing = briefing;
    display.briefing(briefing);
    this.answers = new Form(find, briefing.questions, () => {
      find("submit").setAttribute("aria-disabled", this.answers.answer === null);
      this.noteEdit();
    });
    fitQuestions(this.root, find, this.answers.lines);
    const [onView, onLost] = [(view) => this.track.note(view), () => this.showDue()];
    const firstChoice = (item) => this.answers.firstChoice(item);
    this.medium = new (briefing.slides ? Slides : Pictures)({ find, server, display, firstChoice, onView, onLost });
  }

  noteEdit() {
    if (!this.busy) this.say(this.answers.warning, true);
  }

  enter(target) {
    if (this.answers.frozen || !this.answers.advance(target, this.correcting)) this.submit(true);
  }

  submit(byKey = false) {
    if (this.busy || !this.item) return;
    if (this.afterFeedback) return this.work(() => this.show(this.afterFeedback));
    const { answer } = this.answers;
    this.display.enlarge(false);
    if (answer === null) {
      if (!byKey || this.answers.mistake) this.say(this.answers.lack, true);
      return this.answers.focus();
    }
    this.work(async () => {
      this.say("");
      // Most saves are over before this could be read, and it would only flicker.
      const slow = setTimeout(() => this.find("status").textContent || this.say("Saving…"), 200);
      const body = { ticket: this.item.ticket, answer, ...this.effort };
      const path = this.correcting ? "/correction" : "/answer";
      const view = await this.server.send(path, body, "answer").finally(() => clearTimeout(slow));
      this.say("✓ Saved");
      if (!this.correcting) this.item.isSaved = true;
      return this.showFeedback(view, answer) || this.show(view);
    });
  }

  /** Says whether there was any: a case that is not for practice, or has no truth, gets none. */
  showFeedback(view, answer) {
    const { questions } = this.briefing;
    const lines = wording.references(questions, view.feedback ?? {}, answer);
    if (!lines.size) return false;
    this.afterFeedback = view;
    const elsewhere = questions.length > 1 ? this.answers.showReferences(lines) : [...lines.keys()];
    this.display.feedback(wording.feedback(questions, lines, elsewhere));
    this.find("answers").scrollTop = 0;
    // For so long, another press is the second half of the one that saved.
    this.find("submit").setAttribute("aria-disabled", true);
    setTimeout(() => this.afterFeedback && this.find("submit").setAttribute("aria-disabled", false), GESTURE_MS + 20);
    return true;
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
    if (this.answers.frozen) return;
    this.answers.draft = stored(this.item, "locked");
    if (this.hasCaret || !TOUCH_SCREEN.matches) this.answers.focus();
  }

  get caret() {
    return this.root.getRootNode().activeElement;
  }

  get hasCaret() {
    return this.find("answers").contains(this.caret);
  }

  /** Take the caret out of free text, so that the shortcuts work again. */
  stopWriting() {
    if (this.hasCaret && this.caret.tagName === "TEXTAREA") this.find("submit").focus({ preventScroll: true });
  }

  /** Hand control back to the reader. A caret that is in a scale stays just where it is. */
  settle() {
    this.runClock();
    if (this.busy || !this.item) return;
    this.answers.frozen = Boolean(this.afterFeedback);
    this.watchForIdleness();
    if (!this.dialogs.current && !this.hasCaret && !TOUCH_SCREEN.matches) this.answers.focus();
  }

  runClock() {
    this.stopwatch.run(Boolean(this.item) && !this.busy && !document.hidden && !this.dialogs.current);
  }

  watchForIdleness() {
    this.stopwatch.noteInput();
    clearTimeout(this.idleTimer);
    this.idleTimer = setTimeout(() => this.item && this.dialogs.open("pause"), 1000 * ABSENCE_SECONDS);
  }

  /** How long the reader has looked at the case in hand, and where. */
  get effort() {
    return { seconds: this.stopwatch.seconds, track: this.track.rows };
  }

  keepDraft() {
    if (!this.item || this.correcting) return;
    if (this.item.isSaved) drafts.dropDraft();
    else drafts.keepDraft(this.item.ticket, { answer: this.answers.draft, ...this.effort });
  }
}
