// Free text. While the caret is in it, every key but Enter and Escape is a letter.

export class Text {
  isWrong = false;
  lines = 1;

  constructor(form, { text, max, required }, add) {
    this.row = add("text-row");
    this.input = this.row.querySelector("textarea");
    Object.assign(this, { max, name: text, required, fields: [this] });
    this.input.setAttribute("aria-label", text);
    this.input.required = required;
    this.input.placeholder = required ? "" : "Optional";
    this.input.oninput = () => {
      this.#check();
      form.changed(true);
    };
  }

  get isOptional() {
    return !this.required && !this.isWrong;
  }

  get value() {
    return (!this.isWrong && this.input.value.trim()) || null;
  }

  get answer() {
    return this.value;
  }

  get lack() {
    if (!this.isWrong) return `Write an answer to “${this.name}”.`;
    return `Shorten “${this.name}” from ${this.#length.toLocaleString()} characters to ${this.max.toLocaleString()}.`;
  }

  get draft() {
    return this.input.value;
  }

  set draft(text) {
    this.input.value = text ?? "";
    this.#check();
  }

  describe({ advice, locked }) {
    Object.assign(this.row.querySelector(".advice"), { hidden: !advice, textContent: advice ? `Model: ${advice}` : "" });
    Object.assign(this.row.querySelector(".locked"), { hidden: !locked, textContent: locked ? `You: ${locked}` : "" });
  }

  focus() {
    this.input.focus();
  }

  press() {
    return false;
  }

  get #length() {
    return [...this.input.value.trim()].length;
  }

  /** `maxlength` would cut what is pasted without a word. */
  #check() {
    this.isWrong = this.#length > this.max;
    this.input.setAttribute("aria-invalid", this.isWrong);
  }
}
