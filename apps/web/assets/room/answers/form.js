// The questions about a case. All start empty, so that a hurried click can submit nothing.
//
// A question's control has a `draft` of what was typed, an `answer`, `describe()` for the model's
// advice, and `fields`: the places to which Enter takes the caret. A field has an `input`, a `value`
// or null, `isWrong`, the words for its `lack`, `focus()` and `press()`.

import { Choices } from "./choices.js";
import { Confidence, Confidences, Measurement } from "./scales.js";
import { Text } from "./text.js";

const CONTROLS = {
  confidence: Confidences,
  scale: Confidence,
  choice: Choices,
  grade: Choices,
  number: Measurement,
  text: Text,
};

export class Form {
  frozen = false;
  /** Counts the times that a tap has moved the questions, so that its second half hits none. */
  shifts = 0;
  #wasTyped = false;

  constructor(find, questions, onChange) {
    Object.assign(this, { find, onChange, list: find("answers"), hasSeveral: questions.length > 1 });
    this.list.addEventListener("beforeinput", (event) => this.frozen && event.preventDefault());
    this.parts = questions.map((question, place) => this.#build(question, place));
  }

  /** About how many rows it takes, with every question asked. */
  get lines() {
    return this.parts.reduce((sum, { control }) => sum + control.lines, 0);
  }

  /** What was typed, by question. Setting it takes stored answers too. */
  get draft() {
    return Object.fromEntries(this.parts.map(({ name, control }) => [name, control.draft]));
  }

  set draft(values) {
    for (const { name, control } of this.parts) control.draft = values[name];
    this.#wasTyped = false;
    this.#ask();
    this.onChange();
  }

  /** Null until all that is asked has its answer. */
  get answer() {
    if (this.lacking) return null;
    return Object.fromEntries(this.#asked.map(({ name, control }) => [name, control.answer]));
  }

  /** The first field that must still be filled in or put right. */
  get lacking() {
    return this.#fields.find((field) => field.value === null && !field.isOptional);
  }

  /** What was typed and cannot be stored, if anything. */
  get mistake() {
    return this.#fields.find((field) => field.isWrong)?.lack ?? "";
  }

  /** The same, but not for a number that is only half typed. */
  get warning() {
    return this.#fields.find((field) => field.isWrong && !field.isUnfinished)?.lack ?? "";
  }

  get lack() {
    return this.mistake || this.lacking.lack;
  }

  describe(item) {
    for (const { name, control } of this.parts) control.describe(item.questions[name]);
    this.showReferences(new Map());
  }

  /** Put each of these lines under the heading of its question, and return the names of those not asked. */
  showReferences(lines) {
    for (const { name, reference } of this.parts) reference.textContent = lines.get(name) ?? "";
    return [...lines.keys()].filter((name) => !this.#asked.some((part) => part.name === name));
  }

  /** The class that the model scores highest. Of several questions, a heat map could be about any. */
  firstChoice(item) {
    const [only, another] = this.parts.filter(({ name }) => item.questions[name].advice !== null);
    return only && !another ? only.control.firstChoice?.(item.questions[only.name].advice) : null;
  }

  changed(byKey, goOn = () => {}) {
    const before = byKey || this.#places;
    this.#wasTyped = byKey;
    this.#ask().at(0)?.scrollIntoView({ block: "nearest" });
    goOn();
    if (!byKey && this.#places !== before) this.shifts++;
    this.onChange();
  }

  /**
   * An option was chosen with this kind of pointer, or none. What is typed after a click is for the
   * next question, and must not choose again here. A finger gets that one in view, and no keyboard.
   */
  chosen(pointer) {
    this.changed(pointer === null, () => {
      const next = pointer && this.lacking;
      if (pointer === "mouse") next?.focus();
      next?.input.closest(".question").scrollIntoView({ block: "nearest" });
    });
  }

  focus() {
    (this.lacking ?? this.#fields[0]).focus();
  }

  /**
   * Someone who types gives each field its turn, so Enter goes one on, whatever this one or the
   * next holds. Otherwise later numbers would land in another field, or in the next case.
   * It passes over optional text, which would cost every case one more press.
   */
  advance(target, correcting) {
    const [fields, field] = [this.#fields, this.#fieldOf(target)];
    const isFilled = field && (field.value !== null || field.isWrong || field.isOptional);
    const next = isFilled && fields.slice(fields.indexOf(field) + 1).find((each) => !each.isOptional);
    if (!next || !(correcting || this.#wasTyped)) return false;
    next.focus();
    return true;
  }

  /** Whether a minus that is typed here is a sign, and not the key for zooming out. */
  takesMinus(target) {
    return this.#fieldOf(target)?.range?.min < 0;
  }

  /** Act on a key, and say whether it was ours. A digit from elsewhere goes to what lacks one. */
  press(key, target, signed) {
    if (this.frozen) return this.list.contains(target) && key.startsWith("Arrow");
    let field = this.#fieldOf(target);
    if (!field && /^\d$/.test(key)) (field = this.lacking ?? this.#fields[0]).focus();
    return Boolean(field?.press(key, signed));
  }

  get #asked() {
    return this.parts.filter(({ section }) => !section.hidden);
  }

  get #places() {
    return this.parts.map(({ section }) => section.getBoundingClientRect().top).join();
  }

  get #fields() {
    return this.#asked.flatMap(({ control }) => control.fields);
  }

  #fieldOf(target) {
    return this.#fields.find((field) => (field.inputs ?? [field.input]).includes(target));
  }

  /**
   * Show the questions that the answers so far call for, and return the new ones. The others are
   * not saved, but keep what they hold, so that a slip of one key loses nothing.
   */
  #ask() {
    const answers = new Map();
    const appeared = [];
    for (const { name, when, control, section } of this.parts) {
      const isAsked = !when || meets(answers.get(when.question) ?? null, when);
      if (isAsked) answers.set(name, control.answer);
      if (isAsked && section.hidden) appeared.push(section);
      section.hidden = !isAsked;
    }
    return appeared;
  }

  #build(question, place) {
    const copy = (template) => this.find(template).content.firstElementChild.cloneNode(true);
    const section = this.list.appendChild(copy("question-part"));
    const [heading, reference, controls] = section.children;
    Object.assign(heading, { id: `question-${place}`, textContent: question.text, hidden: !this.hasSeveral });
    section.setAttribute("aria-labelledby", this.hasSeveral ? heading.id : "question");
    section.dataset.type = question.type;
    const add = (template, name) => {
      const row = controls.appendChild(copy(template));
      if (name !== undefined) row.querySelector(".name").textContent = name;
      return row;
    };
    const { name, when, type } = question;
    return { name, when, section, reference, control: new CONTROLS[type](this, question, add) };
  }
}

function meets(answer, { answers, at_least: least, below }) {
  if (answer === null) return false;
  return answers ? answers.includes(answer) : answer >= (least ?? -Infinity) && answer < (below ?? Infinity);
}
