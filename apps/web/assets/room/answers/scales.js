// The questions that are answered with numbers.

import { Range, rounded, withUnit } from "./numbers.js";
import { Scale } from "./scale.js";

const CONFIDENCE = { range: new Range({ min: 0, max: 100 }), nudge: 5 };

/** A 0–100 scale for each class. */
export class Confidences {
  constructor(form, question, add) {
    this.options = question.options;
    this.fields = this.options.map((name) => new Scale(form, add("scale-row", name), { name, ...CONFIDENCE }));
    this.lines = this.fields.length;
  }

  get draft() {
    return this.fields.map(({ input }) => input.value);
  }

  set draft(values) {
    this.fields.forEach((scale, index) => (scale.text = values?.[index]));
  }

  get answer() {
    return Object.fromEntries(this.fields.map(({ name, value }) => [name, value]));
  }

  describe({ advice, locked }) {
    this.fields.forEach((scale, index) => scale.describe(advice?.[index] ?? null, percent, locked?.[index] ?? null));
  }

  firstChoice(advice) {
    return this.options[advice.indexOf(Math.max(...advice))];
  }
}

class OneScale {
  lines = 1;

  constructor(scale, words) {
    Object.assign(this, { scale, words, fields: [scale] });
  }

  get draft() {
    return this.scale.input.value;
  }

  set draft(value) {
    this.scale.text = value;
  }

  get answer() {
    return this.scale.value;
  }

  describe({ advice, locked }) {
    this.scale.describe(advice, this.words, locked);
  }
}

/** One scale from one class, at 0, to the other, at 100. */
export class Confidence extends OneScale {
  constructor(form, { options }, add) {
    const [low, high] = options;
    const row = add("scale-row", high);
    super(new Scale(form, row, { name: high, ...CONFIDENCE }), percent);
    this.options = options;
    const ends = row.querySelector(".ends");
    [ends.firstElementChild.textContent, ends.lastElementChild.textContent] = [`0: certainly ${low}`, `100: certainly ${high}`];
    ends.hidden = false;
    this.scale.input.setAttribute("aria-label", `${high}, from 0, certainly ${low}, to 100, certainly ${high}`);
  }

  firstChoice(advice) {
    return this.options[Number(advice > 50)];
  }
}

/** A count or a measurement. */
export class Measurement extends OneScale {
  constructor(form, question, add) {
    const { text, unit } = question;
    const range = new Range(question);
    const row = add("scale-row", range.brief);
    super(new Scale(form, row, { name: text, range, nudge: range.grain }), (value) => withUnit(rounded(value), unit));
    row.classList.add("measurement");
    this.scale.input.setAttribute("aria-label", `${text}, ${range.span}`);
  }
}

/** Never 0% or 100%, which would claim a certainty that no model has. */
function percent(value) {
  return value < 0.5 ? "<1%" : value >= 99.5 ? ">99%" : `${Math.round(value)}%`;
}
