// One number, which is typed, or set on a track. What cannot be stored stays, struck through.

export class Scale {
  #dragged = null;

  /** `name` is what a message calls it, and an arrow key moves it by `nudge`. */
  constructor(form, row, { name, range, nudge }) {
    Object.assign(this, { form, row, name, range, nudge });
    const input = (this.input = row.querySelector("input"));
    // A phone's keypad for numbers may have no minus.
    input.inputMode = range.min < 0 ? "text" : range.isWhole ? "numeric" : "decimal";
    input.oninput = () => this.#changed(true);
    input.onblur = () => this.#draw();
    input.onfocus = () => input.select();
    this.#slideAlong(row.querySelector(".track"));
  }

  /** Null unless it holds a number that can be stored. */
  get value() {
    return this.range.read(this.input.value).value ?? null;
  }

  get isWrong() {
    return this.input.value !== "" && this.value === null;
  }

  get isUnfinished() {
    return this.isWrong && this.input.matches(":focus") && this.range.mayGrow(this.input.value);
  }

  get lack() {
    const request = `Give “${this.name}” ${this.range.read(this.input.value).wanted}`;
    return this.isWrong ? `${request}, not “${this.input.value}”.` : `${request}.`;
  }

  set text(text) {
    this.input.value = text ?? "";
    this.#dragged = null;
    this.#draw();
  }

  describe(advice, words, locked) {
    const { row } = this;
    row.querySelector(".advice").hidden = advice === null;
    row.querySelector(".advice span").textContent = advice === null ? "" : `Model ${words(advice)}`;
    row.style.setProperty("--advice", `${100 * this.range.share(advice ?? this.range.min)}%`);
    row.querySelector(".locked").hidden = locked === null;
    row.querySelector(".locked").textContent = locked === null ? "" : `You: ${locked}`;
  }

  focus() {
    this.input.focus();
    this.input.select();
  }

  /** Act on a key, and say whether it was ours. A `signed` digit came after a minus. */
  press(key, signed) {
    const { input, range } = this;
    if (signed) input.setRangeText("-", input.selectionStart, input.selectionEnd, "end");
    const way = { ArrowUp: 1, ArrowDown: -1 }[key];
    if (way && !this.isWrong) {
      input.value = range.nearest((this.value ?? range.nearest(0)) + way * this.nudge);
      this.#changed(true);
    }
    return Boolean(way);
  }

  #slideAlong(track) {
    const { form, input } = this;
    track.onmousedown = (event) => event.preventDefault();
    track.onpointerdown = (event) => {
      if (form.frozen) return;
      this.#dragged = { before: input.value };
      track.setPointerCapture(event.pointerId);
      track.onpointermove(event);
    };
    track.onpointermove = (event) => {
      if (form.frozen || !this.#dragged) return;
      const box = track.getBoundingClientRect();
      input.value = this.range.at((event.clientX - box.left) / box.width);
      this.#changed(false);
      if (event.pointerType === "mouse") this.focus(); // A finger wants no keyboard.
    };
    track.onpointerup = () => (this.#dragged = null);
    // A finger that goes on to scroll has not meant to set anything.
    track.onpointercancel = () => {
      this.text = this.#dragged?.before ?? input.value;
      form.changed(false);
    };
  }

  #changed(byKey) {
    this.#draw();
    this.form.changed(byKey);
  }

  #draw() {
    const { row, range, value } = this;
    this.input.setAttribute("aria-invalid", this.isWrong && !this.isUnfinished);
    row.classList.toggle("unset", value === null);
    row.style.setProperty("--value", `${100 * range.share(value ?? range.min)}%`);
  }
}
