// The keyboard's shortcuts. They work while the caret is in any answer but free text.

import { TOUCH_SCREEN } from "./layout.js";

const BUTTONS = { "?": "#help", p: "#pause", f: "#flag", b: "#back, #idle-back", k: "#keep" };
// A digit this soon after one press of the key for zooming out makes that key a minus sign.
const SIGN_MS = 1500;
// Safari has ended the composition by the time that it reports the key.
const COMPOSING = 229;

/** After "3 " come the letters of a unit. As shortcuts, they would leave 3 cm to be saved as 3 mm. */
function isAtAUnit({ type, value, selectionStart }) {
  return type === "text" && /\d \D*$/.test(value.slice(0, selectionStart));
}

export function listenToKeys(room) {
  let minus = null;

  /** Act on a key, and say whether it was ours. */
  function press(event, target) {
    const { key, repeat } = event;
    if (target.tagName === "TEXTAREA") return write(event, target);
    if (/^\p{L}$/u.test(key) && isAtAUnit(target)) return false;
    if (key === "-" && room.answers?.takesMinus(target)) return false;
    const afterMinus = Boolean(minus) && performance.now() - minus.time < SIGN_MS;
    const signed = /^\d$/.test(key) && afterMinus && minus.isAlone;
    minus = key === "-" ? { time: performance.now(), isAlone: !afterMinus } : null;
    const selector = BUTTONS[key.toLowerCase()];
    if (selector) {
      [...room.root.querySelectorAll(selector)].find((each) => each.getClientRects().length)?.click();
    } else if (!room.item) {
      return false;
    } else if (key === "Enter" && target.tagName !== "BUTTON") {
      if (!repeat) room.enter(target);
    } else {
      return room.medium.press(event) || room.answers.press(key, target, signed);
    }
    return true;
  }

  /**
   * In free text. An Enter that ends the composing of a character is part of the writing. So is
   * that of a keyboard on the screen, which has no other way to start a new line.
   */
  function write({ key, repeat, shiftKey, isComposing, keyCode }, target) {
    if (isComposing || keyCode === COMPOSING) return false;
    if (key === "Escape") room.stopWriting();
    if (key !== "Enter" || shiftKey || TOUCH_SCREEN.matches) return false;
    if (!repeat) room.enter(target);
    return true;
  }

  // Capturing keeps Streamlit's own shortcuts from firing.
  addEventListener("keydown", (event) => {
    event.stopPropagation();
    if (room.dialogs.current || event.ctrlKey || event.metaKey || event.altKey) return;
    if (press(event, event.composedPath()[0])) event.preventDefault();
  }, true);
}
