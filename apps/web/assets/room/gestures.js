// Input belongs to the screen that was showing when it began. A save takes less time than the gap
// in a double tap, so the second tap, or the rest of a number, would otherwise act on the next.

/** Presses that follow each other within this time are one gesture. */
export const GESTURE_MS = 500;
const SAME_SPOT_PIXELS = 32;
// A trackpad goes on scrolling after the fingers have left it, in steps closer than this.
const COASTING_MS = 150;

export class Gestures {
  #last = { screen: null, time: -Infinity };
  #scroll = { screen: null, time: -Infinity };
  #changedAt = -Infinity;

  /** `screen()` names what is showing, and is null while the page takes no input. */
  constructor(screen, onTypingIgnored) {
    this.screen = screen;
    this.onTypingIgnored = onTypingIgnored;
    const filter = (type, belongs) =>
      addEventListener(type, (event) => belongs(event) || ignore(event), true);
    filter("keydown", (event) => this.#keyBelongs(event));
    filter("pointerdown", (event) => this.#pointerBelongs(event));
    addEventListener("wheel", (event) => this.#scrollBelongs() || event.stopPropagation(), { capture: true, passive: true });
    // A click without a count comes from a key or a screen reader.
    filter("click", (event) => !event.detail || this.#last.screen === this.screen());
    // What is pasted or dictated comes without keys, and also ends a gesture.
    addEventListener("input", (event) => {
      if (event.composedPath()[0].type !== "radio") this.#last = { screen: this.screen(), time: -Infinity };
    }, true);
  }

  noteChange() {
    this.#changedAt = performance.now();
  }

  #keyBelongs(event) {
    const { key, repeat } = event;
    const [last, [target]] = [this.#last, event.composedPath()];
    // The F that opens the comment is often its first letter too.
    if (event.ctrlKey || event.metaKey || (target.id === "comment" && !repeat)) return this.#note({ key }, false);
    // Someone who took Enter for a new line writes on, and their letters are no shortcuts.
    const writesOn = last.writing && /^(\p{L}|Shift)$/u.test(key);
    const typesOn = (last.typing || writesOn) && performance.now() - last.time < GESTURE_MS;
    const again = key === last.key && (repeat || (!last.typing && this.#soon));
    const belongs = this.#note({ key }, typesOn || again);
    const unheard = !belongs || this.screen() === null;
    const isDigit = /^\d$/.test(key);
    this.#last.typing = unheard && (isDigit || typesOn);
    this.#last.writing = target.tagName === "TEXTAREA" && key === "Enter";
    if (this.#last.typing) this.onTypingIgnored();
    return belongs;
  }

  #pointerBelongs({ clientX: x, clientY: y }) {
    const sameSpot = Math.hypot(x - this.#last.x, y - this.#last.y) < SAME_SPOT_PIXELS;
    return this.#note({ x, y }, sameSpot && this.#soon);
  }

  #scrollBelongs() {
    const time = performance.now();
    const screen = time - this.#scroll.time < COASTING_MS ? this.#scroll.screen : this.screen();
    this.#scroll = { screen, time };
    return screen === this.screen();
  }

  /** Too soon for the reader to have seen what their last press did. */
  get #soon() {
    return performance.now() - Math.max(this.#last.time, this.#changedAt) < GESTURE_MS;
  }

  #note(press, continues) {
    const screen = continues ? this.#last.screen : this.screen();
    this.#last = { ...press, screen, time: performance.now() };
    return screen === this.screen();
  }
}

function ignore(event) {
  event.preventDefault();
  event.stopImmediatePropagation();
}
