// Fits the questions to the screen. An option that nobody sees is an option that nobody chooses.

const SMALL_SCREEN = matchMedia("(max-height: 600px), (max-width: 640px)");
const LOW_SCREEN = matchMedia("(max-height: 780px)");

export function fitQuestions(root, find, count) {
  const [list, more] = [find("answers"), find("more")];
  const fit = () => {
    root.classList.toggle("compact", SMALL_SCREEN.matches || count > 3);
    root.classList.toggle("tight", SMALL_SCREEN.matches || (LOW_SCREEN.matches && count > 6));
  };
  SMALL_SCREEN.onchange = LOW_SCREEN.onchange = fit;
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
