// One option out of several: a choice or a grade, and after them the ways to defer.

// Digits that follow each other within this time can be one key, such as 10.
const NUMBER_MS = 800;
const NUMBERED = /^[\p{L}\s]*(0|[1-9]\d?)[\p{L}\s+]*$/u;
const ARROWS = { ArrowDown: 1, ArrowRight: 1, ArrowUp: -1, ArrowLeft: -1 };

export class Choices {
  isWrong = false;
  #typed = { digits: "", until: 0 };
  #pointer = null;

  constructor(form, question, add) {
    const { name, text, options, defer } = question;
    const labels = [...options, ...defer];
    this.form = form;
    this.fields = [this];
    this.lines = form.hasSeveral ? Math.ceil(labels.length / 2) : labels.length;
    this.lack = text ? `Choose an answer to “${text}”.` : "Choose a class.";
    // The one question without a text is that of plain labelling, which ends with "no cells".
    this.keys = text ? keysFor(labels, options.length) : labels.map((_, i) => `${(i + 1) % labels.length}`);
    this.rows = labels.map((label, index) => {
      const row = add("choice-row", label);
      row.classList.toggle("defer", index >= options.length);
      row.querySelector("kbd").textContent = this.keys[index];
      Object.assign(row.querySelector("input"), { name, value: label, onclick: () => !form.frozen });
      row.onpointerdown = ({ pointerType }) => (this.#pointer = pointerType);
      row.onchange = () => form.chosen(this.#pointer);
      return row;
    });
    this.inputs = this.rows.map((row) => row.querySelector("input"));
    this.rows[0].parentElement.style.setProperty("--letters", Math.max(...labels.map(lettersAcross)));
  }

  /** The radio that the caret goes to. */
  get input() {
    return this.inputs.find((input) => input.checked) ?? this.inputs[0];
  }

  get value() {
    return this.input.checked ? this.input.value : null;
  }

  get answer() {
    return this.value;
  }

  get draft() {
    return this.value;
  }

  set draft(label) {
    for (const input of this.inputs) input.checked = input.value === label;
    this.#typed = { digits: "", until: 0 };
  }

  describe({ advice, locked }) {
    this.rows.forEach((row, index) => {
      row.querySelector(".advised").hidden = this.inputs[index].value !== advice;
      row.querySelector(".locked").hidden = this.inputs[index].value !== locked;
    });
  }

  focus() {
    this.input.focus();
  }

  /** Act on a key, and say whether it was ours. */
  press(key) {
    this.#pointer = null;
    if (/^\d$/.test(key)) this.#type(key);
    else if (ARROWS[key]) this.#choose(this.#beside(ARROWS[key]));
    else return false;
    return true;
  }

  #type(digit) {
    const time = performance.now();
    const longer = time < this.#typed.until ? this.#typed.digits + digit : digit;
    const digits = this.keys.includes(longer) ? longer : digit;
    const index = this.keys.indexOf(digits);
    // The 1 of a 10 that is no key by itself waits for its 0, which alone may mean "benign".
    this.#typed = { digits, until: index < 0 ? Infinity : time + NUMBER_MS };
    this.#choose(index);
  }

  /** The ends do not join: one step above the highest grade is not the lowest. */
  #beside(way) {
    const last = this.inputs.length - 1;
    if (this.value === null) return way > 0 ? 0 : last;
    return Math.min(last, Math.max(0, this.inputs.indexOf(this.input) + way));
  }

  /** A key that no option has takes the answer back, so that Enter cannot save an earlier one. */
  #choose(index) {
    this.inputs.forEach((input, each) => (input.checked = each === index));
    this.focus();
    this.form.changed(true);
  }
}

/** About how wide an option is on two lines at most, in whole words. */
function lettersAcross(label) {
  const words = label.split(/\s+/);
  const widest = (_, cut) => Math.max(words.slice(0, cut).join(" ").length, words.slice(cut).join(" ").length);
  return Math.min(...words.map(widest));
}

/** Options such as "Grade 2" or "3+" are chosen by their own number, and others by their place. */
export function keysFor(labels, count) {
  const own = labels.map((label, index) => (index < count && NUMBERED.exec(label)?.[1]) || null);
  const taken = new Set(own.filter(Boolean));
  if (taken.size < 2 || taken.size < own.filter(Boolean).length) return labels.map((_, index) => `${index + 1}`);
  let next = 0;
  return own.map((key) => {
    while (!key && taken.has(`${next}`)) next++;
    key ??= `${next}`;
    taken.add(key);
    next = Number(key) < 9 ? Number(key) : 0;
    return key;
  });
}
