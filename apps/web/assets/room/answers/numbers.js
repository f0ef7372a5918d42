// Numbers as people type them. A number field would drop the comma of 2,5 without a word.

const DECIMAL = /^-?(\d+\.?\d*|\.\d+)$/;
const SPACED_THOUSANDS = /^-?\d{1,3}( \d{3})+([.,]\d*)?$/;
const MAYBE_THOUSANDS = /^-?[1-9]\d{0,2}\.\d{3}$/;
const ROUNDING = 1e-6;

/** The numbers from `min` to `max`, or only those a whole number of `step`s above `min`. */
export class Range {
  constructor({ min, max, step = null, unit = "" }) {
    Object.assign(this, { min, max, step, unit });
    // What a finger can tell apart on a track.
    this.grain = step ?? 10 ** Math.floor(Math.log10((max - min) / 50));
  }

  get isWhole() {
    return Number.isInteger(this.step) && Number.isInteger(this.min);
  }

  get span() {
    const steps = this.step && !(this.isWhole && this.step === 1) ? ` in steps of ${this.step}` : "";
    return `from ${this.min} to ${withUnit(this.max, this.unit)}${steps}`;
  }

  /** The same for a label. A step such as 0.1 goes without saying. */
  get brief() {
    const isPlain = !this.step || (this.step <= 1 && Number.isInteger(Math.log10(this.step)));
    return `${this.min} to ${withUnit(this.max, this.unit)}${isPlain ? "" : `, by ${this.step}`}`;
  }

  /** `{ value }`, or `{ wanted }`, which says what to give in its place. */
  read(typed) {
    const text = this.#plain(typed);
    if (MAYBE_THOUSANDS.test(text) && this.#holds(Number(text.replace(".", "")))) {
      const fraction = text.endsWith("0") ? Number(text) : `${text}0`;
      return { wanted: `as ${text.replace(".", "")} or as ${fraction}` };
    }
    if (DECIMAL.test(text) && this.#holds(Number(text))) return { value: Number(text) };
    return { wanted: `a ${this.isWhole ? "whole " : ""}number ${this.span}` };
  }

  /** Whether more digits could still make a number of it, as with the 1 of 15 in steps of 5. */
  mayGrow(typed) {
    const endings = Array.from({ length: 100 }, (_, number) => `${number}`);
    return [...endings, "00", "000"].some((ending) => "value" in this.read(typed + ending));
  }

  share(value) {
    return clamp((value - this.min) / (this.max - this.min), 0, 1);
  }

  /** The number that lies this share of the way along a track. */
  at(share) {
    return this.nearest(this.min + share * (this.max - this.min));
  }

  nearest(value) {
    const { min, max, grain } = this;
    const origin = this.step ? min : 0;
    const top = this.step ? min + grain * Math.floor((max - min) / grain + ROUNDING) : max;
    return tidy(clamp(origin + grain * Math.round((value - origin) / grain), min, top));
  }

  #plain(typed) {
    const unit = this.unit.normalize("NFKC").toLowerCase();
    let text = typed.normalize("NFKC").trim().toLowerCase().replace("−", "-");
    if (unit && text.endsWith(unit)) text = text.slice(0, -unit.length).trim();
    if (SPACED_THOUSANDS.test(text)) text = text.replaceAll(" ", "");
    return text.replace(",", ".");
  }

  #holds(value) {
    const steps = this.step ? (value - this.min) / this.step : 0;
    return value >= this.min && value <= this.max && Math.abs(steps - Math.round(steps)) < ROUNDING;
  }
}

export function withUnit(value, unit) {
  return `${value}${!unit || unit === "%" ? "" : " "}${unit}`;
}

/** A model's number, without digits that nobody could check. */
export function rounded(value) {
  return Math.abs(value) >= 100 ? Math.round(value) : Number(value.toPrecision(3));
}

function tidy(value) {
  return Number(value.toFixed(10));
}

function clamp(value, least, most) {
  return Math.min(most, Math.max(least, value));
}
