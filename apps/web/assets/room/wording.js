// What the page says in each situation.

import { withUnit } from "./answers/numbers.js";

export const ARMS = { unaided: "Without the model", aided: "With the model", label: "Labelling" };

const HINTS = {
  confidence: "0 is certainly not, 100 is certainly. They need not add up.",
  scale: "Any number from 0 to 100.",
  choice: "Choose one.",
  grade: "Choose one. The lowest comes first.",
  number: "Type it, or set it on the scale.",
};

export function task({ labelling, sequential, slides, questions }) {
  const unit = slides ? "case" : "image";
  const [{ text, type }, ...others] = questions;
  const privacy = labelling ? " Nobody else sees your label while they work." : "";
  const model = sequential
    ? " Your answer is then locked; you see what the model found, and answer again."
    : ` For some ${unit}s you also see what the model found.`;
  // A study that lists no questions has one without a text.
  const [question, duty] = labelling
    ? ["Which class is this?", `Choose one class for each ${unit}, or “no cells” if it holds none.`]
    : ["How confident are you?", `For each ${unit}, give your confidence in every class, from 0 to 100.`];
  const listed = `For each ${unit}, answer the ${others.length ? "questions" : "question"} beside it.`;
  const more = questions.some(({ when }) => when) ? " Some answers bring up another." : "";
  return {
    question: others.length ? "Your answers" : text || question,
    hint: others.length ? "" : HINTS[type] + privacy,
    task: (text ? listed + more : duty) + (labelling ? "" : model),
    steering: slides
      ? "Drag to move a slide, and scroll or pinch to zoom. Where you look, and for how long, is recorded with each answer."
      : "",
  };
}

export function progress({ done, total, seconds_left: seconds }) {
  const count = `${done.toLocaleString()} of ${total.toLocaleString()}`;
  if (seconds === null || done === total) return count;
  const minutes = Math.ceil(seconds / 60);
  const time = minutes < 90 ? `${minutes} min` : `${Math.round(minutes / 30) / 2} h`;
  return `${count} · about ${time} left`;
}

export function idle({ state, opens_at: opensAt, final_at: finalAt, done }) {
  if (state === "finished") return ["All done. Thank you.", "Every answer is saved. You can close this page."];
  if (state === "closed") return ["This study has closed", `Thank you. ${saved(done)}`];
  if (opensAt) {
    return [
      "Time for a break",
      `Every answer is saved. So that no case is fresh in your memory, your next one opens on ${when(opensAt, "full")}, with all the rest. Come back then, or later, with the same link.`,
    ];
  }
  return [
    "Nothing to settle just now",
    finalAt
      ? `The labellers have finished, but until ${when(finalAt)} a correction can still add a case. Keep this page open, or look again then.`
      : "Cases appear here when the labellers disagree.",
  ];
}

export function missingPicture({ done }, { slides }) {
  const what = slides ? "slide" : "picture";
  return [
    `This case’s ${what} cannot be shown`,
    `${saved(done)} Please tell the coordinator, who can restore the ${what}. This page then goes on by itself.`,
  ];
}

export const NO_VIEWER = "The slide viewer did not load. Please reload the page.";

export function noConnection(isSending) {
  const effect = isSending ? ", so nothing new is saved yet" : ". What you saved before is safe";
  return `No connection${effect}. Trying again…`;
}

export const TYPED_TOO_SOON = "Keys pressed before this appeared were ignored. Please type them again.";

function saved(count) {
  if (count < 2) return count ? "One answer of yours is saved." : "No answer of yours is saved.";
  return `${count.toLocaleString()} answers of yours are saved.`;
}

/** Rounded up, so that whoever comes at that minute is not early. */
function when(seconds, dateStyle) {
  return new Date(Math.ceil(seconds / 60) * 60_000).toLocaleString([], { dateStyle, timeStyle: "short" });
}

/** A line for each question that has a truth, by its name. */
export function references(questions, truths, answers) {
  const known = questions.filter(({ name }) => Object.hasOwn(truths, name));
  const line = (question) => `The reference ${compared(question, truths[question.name], answers[question.name] ?? null)}`;
  return new Map(known.map((question) => [question.name, line(question)]));
}

/** The lines of `references` that are `named` here. The others stand with their questions. */
export function feedback(questions, lines, named) {
  if (questions.length === 1) return lines.get(named[0]);
  const unasked = questions.filter(({ name }) => named.includes(name));
  const rest = unasked.map(({ name, text }) => `“${text}” did not come up. ${lines.get(name)}`);
  return [...(named.length < lines.size ? ["The references are shown with the questions."] : []), ...rest].join("\n");
}

function compared({ type, unit, options }, truth, answer) {
  const reference = type === "number" ? `is ${withUnit(truth, unit)}.` : `label is ${truth}.`;
  if (answer === null) return reference;
  if (type === "number") return `${reference} You gave ${withUnit(answer, unit)}.`;
  if (type === "scale") return `${reference} You gave ${options[1]} ${answer}.`;
  return `${reference} ${type === "confidence" ? `You gave it ${answer[truth]}` : `You chose ${answer}`}.`;
}

export function displaced(now, before) {
  const study = now.title === before.title ? "" : ` for “${now.title}”`;
  return [
    "Another link was opened in this browser",
    `It is now signed in as ${now.name}${study}, so nothing more was saved here. To go on as ${before.name}, open your own link again.`,
  ];
}
