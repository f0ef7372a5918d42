// The report's downloads as links to files held in the page, and the report itself below them.
export default function ({ data, parentElement }) {
  const links = document.createElement("nav");
  links.setAttribute("aria-label", "Downloads");
  links.append("Download");
  const frame = document.createElement("iframe");
  frame.title = "Report";
  // The report runs no script. Sharing its origin only lets us measure its height.
  frame.setAttribute("sandbox", "allow-same-origin");

  for (const { name, label, base64 } of data) {
    const bytes = Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
    const link = document.createElement("a");
    link.href = URL.createObjectURL(new Blob([bytes], { type: "application/octet-stream" }));
    link.download = name;
    link.textContent = label;
    links.append(link);
    if (name === "report.html") frame.srcdoc = new TextDecoder().decode(bytes);
  }

  const fit = new ResizeObserver(([body]) => {
    frame.style.height = `${Math.ceil(body.contentRect.height) + 2}px`;
  });
  frame.addEventListener("load", () => fit.observe(frame.contentDocument.body));

  const clear = () => {
    parentElement.querySelectorAll("a").forEach((link) => URL.revokeObjectURL(link.href));
    parentElement.querySelectorAll("nav, iframe").forEach((element) => element.remove());
  };
  clear();
  parentElement.append(links, frame);
  return () => {
    fit.disconnect();
    clear();
  };
}
