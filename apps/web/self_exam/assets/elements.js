// Text is only ever added as text, so nothing in the advice file or a class name becomes markup.
export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.flat().filter(Boolean));
  return made;
}

export const paragraph = (text, className = "") => element("p", { className }, text);

export const list = (items) => element("ul", {}, items.map((item) => element("li", {}, item)));

export const button = (label, onclick, className = "") =>
  element("button", { type: "button", className, onclick }, label);

export const actions = (...buttons) => element("div", { className: "actions" }, buttons);

// Calls `moved(from, to)` while a finger drags, with points as shares of the element.
export function onDrag(target, moved, started = () => {}) {
  let last = null;
  let finger = null;
  const place = (event) => {
    const { left, top, width, height } = target.getBoundingClientRect();
    return [(event.clientX - left) / width, (event.clientY - top) / height];
  };
  target.onpointerdown = (event) => {
    if (!event.isPrimary) return;
    target.setPointerCapture((finger = event.pointerId));
    started((last = place(event)));
  };
  target.onpointermove = (event) => {
    if (event.pointerId === finger) moved(last, (last = place(event)));
  };
  // Otherwise a quick stroke counts as a fling, and the browser swallows the next tap.
  target.addEventListener("touchmove", (event) => event.preventDefault(), { passive: false });
  target.onlostpointercapture = () => (finger = null);
}
