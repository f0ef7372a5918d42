// What this tab remembers, so that a reload or a correction loses nothing of the case in hand.

export function keepDraft(ticket, draft) {
  sessionStorage.setItem("draft", JSON.stringify({ ticket, ...draft }));
}

/** Empty unless one was kept for this ticket. */
export function draftFor(ticket) {
  const draft = JSON.parse(sessionStorage.getItem("draft"));
  return draft?.ticket === ticket ? draft : {};
}

export function dropDraft() {
  sessionStorage.removeItem("draft");
}

export function wasBriefed(edition) {
  return sessionStorage.getItem("briefed") === edition;
}

export function noteBriefed(edition) {
  sessionStorage.setItem("briefed", edition);
}

export function forgetAll() {
  sessionStorage.clear();
}
