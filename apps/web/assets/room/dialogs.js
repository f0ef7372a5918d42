// The instructions, the pause and the flag. The clock stops behind each.

import { noteBriefed } from "./drafts.js";

export class Dialogs {
  #flagged = null;

  constructor(room) {
    const { find } = (this.room = room);
    for (const name of ["help", "pause", "flag"]) {
      find(name).onclick = () => this.open(name);
      find(`${name}-dialog`).onclose = () => this.#closed(name);
    }
    find("send-flag").onclick = () => this.#sendFlag();
  }

  /** The one that is open, or null. */
  get current() {
    return this.room.root.querySelector("dialog[open]");
  }

  open(name) {
    const { room } = this;
    if (this.current || (room.busy && name === "flag")) return;
    if (name === "flag" && this.#flagged !== room.item.ticket) {
      this.#flagged = room.item.ticket;
      room.find("comment").value = "";
    }
    room.find(`${name}-dialog`).showModal();
    room.gestures.noteChange();
    room.runClock();
  }

  #closed(name) {
    const { room } = this;
    if (name === "help" && room.item) noteBriefed(room.edition);
    room.settle();
  }

  #sendFlag() {
    const { room } = this;
    const comment = room.find("comment");
    room.work(async () => {
      await room.server.send("/flag", { ticket: this.#flagged, comment: comment.value }, "flag");
      comment.value = "";
      room.say("✓ Flagged for the coordinator");
    });
  }
}
