#let report = json("document.json")
#let ink = rgb("#1d2430")
#let grey = rgb("#59616e")

#set document(title: report.title)
#set text(font: "Libertinus Serif", size: 10.5pt, fill: ink, lang: "en")
#set par(justify: true)
#set page(
  paper: "a4",
  margin: (x: 21mm, y: 22mm),
  footer: context text(8pt, grey)[
    Made with tiletrial. For research use only. #h(1fr) #counter(page).display("1 of 1", both: true)
  ],
)
#show heading: set block(above: 1.6em, below: 0.8em)
#show heading.where(level: 1): set text(13pt)
#show heading.where(level: 2): set text(11pt)

#let caption(item) = text(9.5pt)[*#item.label.* #item.caption]
#let callout(colour, tint, size, words) = block(
  width: 100%, inset: 9pt, fill: rgb(tint), stroke: (left: 2.5pt + rgb(colour)), breakable: false,
  par(justify: false, text(size, words)),
)

#let data-table(item) = block(above: 1.4em, below: 1.4em, breakable: item.cells.len() > 14 or item.columns.len() > 12, {
  block(sticky: true, below: 0.7em, caption(item))
  set text(if item.columns.len() > 8 { 8pt } else { 9pt }, number-width: "tabular")
  set par(justify: false)
  // Empty stretching columns between the real ones spread a table over the full width.
  let spread(cells) = cells.intersperse([])
  // A table too wide for the page continues below itself, repeating the labels of its rows.
  let all = range(item.columns.len())
  let labels = if item.numeric.at(1, default: true) { (0,) } else { (0, 1) }
  let parts = if all.len() > 12 { all.slice(labels.len()).chunks(8).map(part => labels + part) } else { (all,) }
  for part in parts {
    let pick(cells) = part.map(place => cells.at(place))
    table(
      columns: part.map(_ => auto).intersperse(1fr),
      align: pick(item.numeric).map(numeric => if numeric { right } else { left }).intersperse(left),
      inset: (x, _) => (x: if calc.even(x) { 4pt } else { 0pt }, y: 3.2pt),
      stroke: none,
      table.header(table.hline(stroke: 0.9pt), ..spread(pick(item.columns).map(strong)), table.hline(stroke: 0.5pt)),
      ..item.cells.map(pick).map(spread).flatten(),
      table.hline(stroke: 0.9pt),
    )
  }
  if item.note != "" { block(above: 0.6em, text(8.5pt, grey, item.note)) }
})

#block(par(justify: false, text(20pt, weight: "bold", report.title)), below: 0.9em)
#text(grey, report.subtitle)
#v(-0.5em)
#line(length: 100%, stroke: 1pt + ink)

#for item in report.blocks {
  if item.type == "Heading" {
    heading(level: item.level, item.text)
  } else if item.type == "Paragraph" {
    par(item.text)
  } else if item.type == "Finding" {
    callout("#0072b2", "#eef5fa", 12pt, item.text)
  } else if item.type == "Caution" {
    callout("#e69f00", "#fdf6e7", 9.5pt, item.text)
  } else if item.type == "DataTable" {
    if item.columns.len() > 0 { data-table(item) }
  } else if item.type == "Chart" {
    block(above: 1.4em, below: 1.4em, breakable: false, width: 100%, {
      align(center, image(bytes(item.svg), format: "svg", alt: item.caption))
      caption(item)
    })
  } else if item.type == "Gallery" {
    grid(
      columns: (1fr,) * item.columns,
      gutter: 8pt,
      ..item.pictures.map(picture => block(breakable: false, {
        image(picture.file, width: 100%)
        block(above: 0.5em, text(8pt, grey, picture.caption))
      })),
    )
    caption(item)
  }
}
