// What the server says of a case, question by question.

/** The reader's "answer" or "locked" answer to each question, or null where there is none. */
export function stored(item, which) {
  return Object.fromEntries(Object.entries(item.questions).map(([name, known]) => [name, known[which]]));
}

/** Whether the reader has just locked an answer to this very case. */
export function followsOwn(item) {
  return Object.values(item.questions).some(({ locked }) => locked !== null);
}
