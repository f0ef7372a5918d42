// Cases that are tiles or photographs, with zoom, pan, a scale bar and the heat map.

import { orMissing } from "../server.js";
import { legendFor } from "./legend.js";
import { afterPaint, Shelf } from "./shelf.js";
import { Surroundings } from "./surroundings.js";

const MIN_ZOOM = 1 / 3;
const MAX_ZOOM = 12;
const LONGEST_SCALE_BAR = 130;
const MARGIN = 12;
const BUTTONS = { s: "surroundings", h: "explanation" };
const TILE_BUTTONS = { z: "fit", "+": "zoom-in", "=": "zoom-in", "-": "zoom-out" };
const PANS = { ArrowLeft: [60, 0], ArrowRight: [-60, 0], ArrowUp: [0, 60], ArrowDown: [0, -60] };

export class Pictures {
  #wantsExplanation = false;
  #explanation = null;
  #room = {};
  #pointers = new Map();

  constructor({ find, server, display, firstChoice }) {
    Object.assign(this, { find, server, display, firstChoice });
    this.shelf = new Shelf((ticket) => orMissing(server.picture(ticket, "tile")));
    this.surroundings = new Surroundings({ find, server, display });
    this.stage = find("stage");
    this.world = find("world");
    find("zoom-in").onclick = () => this.zoomBy(1.5);
    find("zoom-out").onclick = () => this.zoomBy(1 / 1.5);
    find("fit").onclick = () => this.fit();
    find("explanation").onclick = () => {
      this.#wantsExplanation = this.surroundings.isShown || !this.#wantsExplanation;
      this.surroundings.switch(false);
      this.#showExplanation();
    };

    const { stage } = this;
    stage.onwheel = (event) => {
      event.preventDefault();
      this.zoomBy(Math.exp(-event.deltaY / (event.ctrlKey ? 100 : 400)), event);
    };
    stage.ondblclick = (event) => (this.zoom > 1 ? this.fit() : this.zoomBy(2.5, event));
    stage.onpointerdown = (event) => {
      stage.setPointerCapture(event.pointerId);
      this.#pointers.set(event.pointerId, event);
    };
    stage.onmousedown = (event) => event.preventDefault(); // The keyboard stays on the scale.
    stage.onpointermove = (event) => this.#drag(event);
    stage.onpointerup = stage.onpointercancel = (event) => this.#pointers.delete(event.pointerId);
    new ResizeObserver(([{ contentRect }]) => {
      this.#room = contentRect; // Kept, since measuring at each tile would force a layout.
      this.#draw();
    }).observe(stage);
  }

  /** What `show` needs, or null if it is missing. */
  load({ ticket }) {
    return this.shelf.take(ticket);
  }

  show(item, tile) {
    Object.assign(this, { item, tile });
    tile.alt = "The case to rate";
    this.world.replaceChildren(tile);
    this.find("legend").hidden = true;
    this.#explanation = null;
    this.#showExplanation();
    this.surroundings.offer(item.pictures.includes("surroundings") ? item.ticket : null);
    this.fit();
  }

  clear() {
    this.item = this.tile = this.#explanation = null;
    this.world.replaceChildren();
    this.surroundings.offer(null);
  }

  /** Free what the server's `view` no longer names, and load its next case. */
  stock(view) {
    this.shelf.stock(view, afterPaint());
  }

  /** Act on a key, and say whether it was ours. */
  press(event) {
    const [key, { isShown, microscope }] = [event.key.toLowerCase(), this.surroundings];
    if (isShown && !BUTTONS[key]) return microscope.press(event);
    const [id, pan] = [BUTTONS[key] ?? TILE_BUTTONS[key], event.shiftKey && PANS[event.key]];
    if (id && !this.find(id).hidden) this.find(id).click();
    if (pan) this.panBy(...pan);
    return Boolean(id || pan);
  }

  fit() {
    Object.assign(this, { zoom: 1, x: 0, y: 0 });
    this.#draw();
  }

  panBy(x, y) {
    this.x += x;
    this.y += y;
    this.#draw();
  }

  /** Zoom, keeping the point under `pointer` where it is. */
  zoomBy(factor, pointer) {
    const box = this.stage.getBoundingClientRect();
    const x = pointer ? pointer.clientX - box.left - box.width / 2 : 0;
    const y = pointer ? pointer.clientY - box.top - box.height / 2 : 0;
    const zoom = Math.min(MAX_ZOOM, Math.max(MIN_ZOOM, this.zoom * factor));
    const growth = zoom / this.zoom - 1;
    this.zoom = zoom;
    this.panBy((this.x - x) * growth, (this.y - y) * growth);
  }

  async #showExplanation() {
    const [{ item }, button] = [this, this.find("explanation")];
    button.hidden = !item.pictures.includes("explanation");
    button.setAttribute("aria-pressed", this.#wantsExplanation);
    if (button.hidden || !(this.#wantsExplanation || this.#explanation)) return;
    const complain = ({ message }) => this.display.say(message, true);
    const image = await (this.#explanation ??= this.server.picture(item.ticket, "explanation").catch(complain));
    if (item !== this.item) return;
    if (!image) {
      [this.#explanation, this.#wantsExplanation] = [null, false];
      return button.setAttribute("aria-pressed", false);
    }
    image.alt = "Heat map of what the model attended to";
    if (this.#wantsExplanation) this.world.append(image);
    else image.remove();
    this.#explain(image);
  }

  #explain(image) {
    const first = this.firstChoice(this.item);
    const legend = this.find("legend");
    legend.hidden = !image.isConnected;
    legend.dataset.kind = image.dataset.kind ??= legendFor(image, this.tile);
    // A protocol that hides the scores hides their ranking too.
    this.find("top-class").textContent = first ? `${first}, ` : "";
  }

  #drag(event) {
    const before = this.#pointers.get(event.pointerId);
    if (!before) return;
    const other = [...this.#pointers.values()].find((pointer) => pointer !== before);
    this.#pointers.set(event.pointerId, event);
    if (other) {
      const gap = (to) => Math.hypot(to.clientX - other.clientX, to.clientY - other.clientY) || 1;
      this.zoomBy(gap(event) / gap(before), other);
    } else {
      this.panBy(event.clientX - before.clientX, event.clientY - before.clientY);
    }
  }

  #draw() {
    const { width: clientWidth, height: clientHeight } = this.#room;
    if (!this.tile || !clientWidth) return;
    const { naturalWidth, naturalHeight } = this.tile;
    const fitting = Math.min(
      (clientWidth - 2 * MARGIN) / naturalWidth,
      (clientHeight - 2 * MARGIN) / naturalHeight,
    );
    const magnification = this.zoom * fitting;
    const [width, height] = [naturalWidth * magnification, naturalHeight * magnification];
    this.x = Math.min(width / 2, Math.max(-width / 2, this.x));
    this.y = Math.min(height / 2, Math.max(-height / 2, this.y));
    Object.assign(this.world.style, {
      width: `${width}px`,
      height: `${height}px`,
      left: `${(clientWidth - width) / 2 + this.x}px`,
      top: `${(clientHeight - height) / 2 + this.y}px`,
    });

    const perPixel = (this.item.mpp ?? 1) / magnification;
    const power = 10 ** Math.floor(Math.log10(LONGEST_SCALE_BAR * perPixel));
    const length = [5, 2, 1].map((n) => n * power).find((n) => n / perPixel <= LONGEST_SCALE_BAR);
    this.find("scale-bar").style.width = `${length / perPixel}px`;
    const unit = this.item.mpp ? "µm" : "px";
    this.find("scale-text").textContent = `${Number(length.toPrecision(1))} ${unit}`;
  }
}
