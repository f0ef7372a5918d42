// Fits the questions to the screen. An option that nobody sees is an option that nobody chooses.

const SMALL_SCREEN = matchMedia("(max-height: 600px), (max-width: 640px)");
const LOW_SCREEN = matchMedia("(max-height: 780px)");
export const TOUCH_SCREEN = matchMedia("(pointer: coarse)");
// The heights of an option, of a heading, and of all that stands above and below the questions.
const [ROW, HEADING, AROUND] = [50, 34, 240];

export function fitQuestions(root, find, count) {
  const [list, more] = [find("answers"), find("more")];
  const height = ROW * list.querySelectorAll(".controls > *").length + HEADING * list.children.length;
  const crowded = matchMedia(`(max-height: ${height + AROUND}px), (orientation: portrait)`);
  const fit = () => {
    root.classList.toggle("crowded", crowded.matches);
    root.classList.toggle("compact", SMALL_SCREEN.matches || count > 3);
    root.classList.toggle("tight", SMALL_SCREEN.matches || (LOW_SCREEN.matches && count > 6));
  };
  SMALL_SCREEN.onchange = LOW_SCREEN.onchange = crowded.onchange = fit;
  fit();

  const below = () => {
    const { bottom } = list.getBoundingClientRect();
    return [...list.querySelectorAll(".controls > *")].filter((row) => row.getBoundingClientRect().bottom > bottom + 1);
  };
  list.onscroll = () => {
    more.hidden = list.scrollHeight <= list.clientHeight + more.offsetHeight + 1;
    const { length } = below();
    more.textContent = length ? `↓ ${length} more` : "↑ Back to the first";
  };
  more.onclick = () => (list.scrollTop = below().length ? list.scrollTop + 0.8 * list.clientHeight : 0);
  const observer = new ResizeObserver(() => requestAnimationFrame(list.onscroll));
  for (const each of [list, ...list.children]) observer.observe(each);
}
