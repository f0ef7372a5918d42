// Cases that are trays of whole slides. `Pictures` has the same methods.

import { followsOwn } from "../items.js";
import { Microscope } from "./microscope.js";
import { afterPaint, Shelf } from "./shelf.js";

export class Slides {
  #shown = null;
  // The ticket whose overlays did not come. Its slides are not shown again without them.
  #lacking = null;

  /** `onLost()` is called if the case on screen turns out to lack a file. */
  constructor({ find, server, display, onView, onLost }) {
    Object.assign(this, { display, onView, onLost });
    this.microscope = new Microscope(find("microscope"), server, onView);
    const load = (ticket) => this.microscope.tray(ticket);
    this.shelf = new Shelf(load, (tray) => this.microscope.viewer.discard(tray));
  }

  /** What `show` needs, or null if it is missing. */
  async load({ ticket }) {
    if (ticket === this.#lacking && !(await this.microscope.overlays(ticket))) return null;
    return this.shelf.take(ticket);
  }

  show(item, tray, view) {
    const [{ viewer }, before] = [this.microscope, this.#shown];
    if (!before) this.display.keys(viewer.constructor.KEYS);
    // A locked answer is followed by the model's view of the same case, just where it was left.
    const keepView = followsOwn(item) && item.ticket === before?.next;
    const isNew = tray !== before?.tray;
    this.#shown = { tray, next: item === view.item ? view.upcoming : null };
    if (isNew) viewer.show(tray, { keepView, resume: true });
    this.onView(viewer.view);
    // The server gives these only for the case on screen, so they cannot be loaded ahead.
    if (item.overlays) this.#overlay(item.ticket, this.#shown);
  }

  clear() {
    this.#shown = null;
    this.microscope.viewer?.clear();
  }

  /** The slide on screen has the connection to itself until it is sharp. */
  stock(view) {
    this.shelf.stock(view, afterPaint().then(() => this.microscope.viewer?.settled()));
  }

  press(event) {
    return this.microscope.press(event);
  }

  async #overlay(ticket, shown) {
    // The slide comes first.
    const [overlays] = await Promise.all([this.microscope.overlays(ticket).catch(() => null), afterPaint()]);
    if (shown !== this.#shown) return;
    this.#lacking = overlays ? null : ticket;
    if (overlays) this.microscope.viewer.setOverlays(overlays);
    else this.onLost();
  }
}
