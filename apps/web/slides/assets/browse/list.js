// The list of slides: search, order, and which one comes next.

import { element } from "../page.js";

export class SlideList {
  constructor(find, slides) {
    Object.assign(this, { find, slides });
    const figures = new Set(slides.flatMap((slide) => Object.keys(slide.figures)));
    find("order").append(...[...figures].map((figure) => new Option(orderName(figure), figure)));
    find("order").hidden = !figures.size;
    find("order").onchange = find("search").oninput = () => this.#fill();
    find("search").placeholder = `Find among ${slides.length.toLocaleString("en")} slides`;
    find("search").onkeydown = ({ key }) => {
      if (key === "Enter" && this.shown.length) location.hash = address(this.shown[0]);
      if (["Enter", "Escape"].includes(key)) find("search").blur();
    };
    find("list").parentElement.hidden = slides.length < 2;
    this.#fill();
  }

  /** The slide that the page's address names, so that Back and a reload work. */
  get current() {
    const name = new URLSearchParams(location.hash.slice(1)).get("slide");
    return this.slides.find((slide) => slide.name === name) ?? this.slides[0];
  }

  neighbour(by) {
    return this.shown[this.shown.indexOf(this.current) + by];
  }

  step(by) {
    const slide = this.neighbour(by);
    if (slide) location.hash = address(slide);
  }

  markCurrent() {
    const list = this.find("list");
    list.querySelector("[aria-current]")?.removeAttribute("aria-current");
    const link = list.children[this.shown.indexOf(this.current)];
    link?.setAttribute("aria-current", "page");
    return link;
  }

  #fill() {
    const [words, figure] = [this.find("search").value.toLowerCase().split(" "), this.find("order").value];
    const byName = new Intl.Collator("en", { numeric: true }).compare;
    const byFigure = (a, b) => (b.figures[figure] ?? -1) - (a.figures[figure] ?? -1);
    this.shown = this.slides
      .filter(({ name }) => words.every((word) => name.toLowerCase().includes(word)))
      .sort((a, b) => byFigure(a, b) || byName(a.name, b.name));
    const link = (slide) =>
      element("a", { href: address(slide) }, slide.name, element("span", {}, slide.figures[figure]?.toFixed(2) ?? ""));
    this.find("list").replaceChildren(...(this.shown.length ? this.shown.map(link) : ["No slide has this name."]));
    this.markCurrent();
  }
}

function address({ name }) {
  return `#${new URLSearchParams({ slide: name })}`;
}

function orderName(figure) {
  const [, kind, label] = figure.match(/^(share|max|score)_(.*)$/s);
  return `By ${kind === "max" ? "highest score" : kind} of ${label}`;
}
