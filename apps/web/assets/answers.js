// The two ways to answer. Both start empty, so that a hurried click can submit nothing.

function rowsFrom(template, container, classes) {
  return classes.map((name) => {
    const row = container.appendChild(template.content.firstElementChild.cloneNode(true));
    row.querySelector(".name").textContent = name;
    return row;
  });
}

/** A 0–100 scale for each class. Its draft is the list of what was typed. */
export class Scales {
  frozen = false;
  #cameFilled = false;
  #wasEdited = false;

  constructor(find, classes, onChange) {
    this.classes = classes;
    this.onChange = onChange;
    this.rows = rowsFrom(find("scale-row"), find("answers"), classes);
    this.inputs = this.rows.map((row) => row.querySelector("input"));
    this.rows.forEach((row, index) => {
      const [input, track] = [this.inputs[index], row.querySelector(".track")];
      input.oninput = () => this.#edited();
      input.addEventListener("beforeinput", (event) => {
        if (this.frozen || event.data === ",") event.preventDefault();
        // A number field would drop a decimal comma, and make 25 of 2,5.
        if (!this.frozen && event.data === ",") document.execCommand("insertText", false, ".");
      });
      input.onfocus = () => input.select();
      track.onmousedown = (event) => event.preventDefault();
      track.onpointerdown = (event) => {
        // A finger that goes on to scroll has not meant to set anything.
        const before = input.value;
        track.onpointercancel = () => {
          input.value = before;
          this.#changed();
        };
        track.setPointerCapture(event.pointerId);
        track.onpointermove(event);
      };
      track.onpointermove = (event) => {
        if (this.frozen || !track.hasPointerCapture(event.pointerId)) return;
        const box = track.getBoundingClientRect();
        this.#set(input, (100 * (event.clientX - box.left)) / box.width);
        if (event.pointerType === "mouse") input.focus(); // A finger wants no keyboard.
      };
    });
  }

  get draft() {
    return this.inputs.map((input) => input.value);
  }

  set draft(values) {
    this.inputs.forEach((input, index) => (input.value = values?.[index] ?? ""));
    this.#cameFilled = this.inputs.every(isSet);
    this.#wasEdited = false;
    this.#changed();
  }

  /** Null until every scale is set. */
  get answer() {
    if (!this.inputs.every(isSet)) return null;
    return Object.fromEntries(this.classes.map((name, i) => [name, this.inputs[i].valueAsNumber]));
  }

  get lack() {
    return `Give “${this.classes[this.inputs.findIndex((input) => !isSet(input))]}” a number from 0 to 100.`;
  }

  /** Enter walks over numbers that were there before, or retyping them would spill into the next case. */
  advance(target, correcting) {
    const next = this.inputs.includes(target) && this.inputs[this.inputs.indexOf(target) + 1];
    if (!next || !this.#cameFilled || !(correcting || this.#wasEdited)) return false;
    next.focus();
    return true;
  }

  describe({ advice, locked }) {
    this.rows.forEach((row, index) => {
      row.querySelector(".advice").hidden = !advice;
      row.querySelector(".advice span").textContent = advice ? `Model ${percent(advice[index])}` : "";
      row.style.setProperty("--advice", `${advice?.[index] ?? 0}%`);
      row.querySelector(".locked").hidden = !locked;
      row.querySelector(".locked").textContent = locked ? `You: ${locked[index]}` : "";
    });
  }

  focus() {
    const input = this.inputs.find((each) => !isSet(each)) ?? this.inputs[0];
    input.focus();
    input.select();
  }

  /** Act on a key, and say whether it was ours. */
  press(key, target) {
    const nudge = { ArrowUp: 5, ArrowDown: -5 }[key];
    const onScale = this.inputs.includes(target);
    if (nudge && onScale && !this.frozen) this.#set(target, Number(target.value) + nudge);
    if (/^\d$/.test(key) && !onScale) this.focus();
    return Boolean(nudge && onScale);
  }

  #set(input, value) {
    input.value = Math.round(Math.min(100, Math.max(0, value)));
    this.#edited();
  }

  #edited() {
    this.#wasEdited = true;
    this.#changed();
  }

  #changed() {
    this.rows.forEach((row, index) => {
      row.classList.toggle("unset", !isSet(this.inputs[index]));
      row.style.setProperty("--value", `${Number(this.inputs[index].value)}%`);
    });
    this.onChange();
  }
}

/** One label out of several. Keys 1 to 9 choose a class, and 0 the last choice, "no cells". */
export class Choices {
  frozen = false;
  lack = "Choose a class.";

  constructor(find, classes, onChange) {
    this.onChange = onChange;
    this.keys = classes.map((_, i) => (i === classes.length - 1 ? "0" : i < 9 ? `${i + 1}` : ""));
    this.inputs = rowsFrom(find("choice-row"), find("answers"), classes).map((row, index) => {
      Object.assign(row.querySelector("kbd"), { textContent: this.keys[index], hidden: !this.keys[index] });
      const onclick = () => !this.frozen;
      return Object.assign(row.querySelector("input"), { value: classes[index], onchange: onChange, onclick });
    });
  }

  get draft() {
    return this.answer;
  }

  set draft(label) {
    for (const input of this.inputs) input.checked = input.value === label;
    this.onChange();
  }

  get answer() {
    return this.inputs.find((input) => input.checked)?.value ?? null;
  }

  describe() {}

  advance() {
    return false;
  }

  focus() {
    (this.inputs.find((input) => input.checked) ?? this.inputs[0]).focus();
  }

  press(key) {
    const input = this.inputs[this.keys.indexOf(key)];
    input?.click();
    input?.focus();
    return Boolean(input);
  }
}

function isSet(input) {
  return input.value !== "" && input.validity.valid;
}

/** Never 0% or 100%, which would claim a certainty that no model has. */
function percent(value) {
  return value < 0.5 ? "<1%" : value >= 99.5 ? ">99%" : `${Math.round(value)}%`;
}
