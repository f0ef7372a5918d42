// A result unfolds in three steps: the level, then the place, then background and actions.
import { element, list, paragraph } from "./elements.js";

const capitalised = (text) => text[0].toUpperCase() + text.slice(1);
const percent = (share) => `${100 * share}%`;

export function conditionCard(condition, shots) {
  const level = element("span", { className: `level ${condition.level.replace(" ", "-")}` });
  level.append(capitalised(condition.level));
  const places = condition.places.map((place) => placeFigure(place, shots));
  const none = "The model saw no sign of this in your photographs. It can miss things.";
  return element(
    "details",
    { className: "condition" },
    element("summary", {}, element("span", { className: "name" }, condition.title), level),
    places.length ? places : paragraph(none),
    advice(condition),
  );
}

function placeFigure({ shot, level, boxes, heat }, shots) {
  const marks = heat ? element("img", { src: heat, alt: "", className: "heat" }) : boxes.map(box);
  const photo = element("img", { src: shots[shot].url, alt: `Your photograph ${shot + 1}` });
  const key = heat ? "Green areas counted most, and blue ones less." : "Boxes show where.";
  return element(
    "figure",
    {},
    element("div", { className: "photo" }, photo, marks),
    element("figcaption", {}, `Photograph ${shot + 1}: ${level}. ${key}`),
  );
}

function box([left, top, right, bottom]) {
  const outline = element("div", { className: "box" });
  outline.style.inset = [top, 1 - right, 1 - bottom, left].map(percent).join(" ");
  return outline;
}

function advice({ background, signs, actions }) {
  return element(
    "details",
    { className: "advice" },
    element("summary", {}, "What it is, and what to do"),
    paragraph(background),
    signs.length > 0 && [element("h2", {}, "Usual signs"), list(signs)],
    element("h2", {}, "What you can do"),
    list(actions),
  );
}
