// Draws the charts that dashboards/web/charts.py describes, with Observable Plot.

const FONT = 11.5;
const ruler = Object.assign(document.createElement("canvas").getContext("2d"), { font: `${FONT}px Inter, system-ui, sans-serif` });
const paint = (colour) => `var(--${colour === "warning" ? "amber" : colour})`;
const known = (value) => value !== null && value !== undefined;
const asPercent = d3.format(".3~%");
const asNumber = (value) => d3.format(value && (Math.abs(value) >= 1e15 || Math.abs(value) < 1e-6) ? ".4~e" : ",.12~r")(value);
const longest = (labels) => Math.max(0, ...labels.map((label) => ruler.measureText(label).width));
const utcFormats = [
  [d3.utcSecond, "%H:%M:%S.%L"],
  [d3.utcMinute, "%H:%M:%S"],
  [d3.utcDay, "%H:%M"],
  [d3.utcYear, "%-d %b"],
];
const asTick = (date) => d3.utcFormat(utcFormats.find(([unit]) => unit(date) < date)?.[1] ?? "%Y")(date);

// From a time or a row to pixels. A gap longer than all the time with rows is cut short, to leave that room.
function shortenGaps([start, end], gaps, width) {
  const inside = gaps.map((gap) => gap.map((x) => Math.min(Math.max(x, start), end)));
  const filled = end - start - d3.sum(inside, ([from, to]) => to - from);
  const cut = inside.filter(([from, to]) => filled > 0 && to - from > filled);
  const knots = [start, ...cut.flat(), end];
  const spans = d3.pairs(knots);
  const reach = [0, ...d3.cumsum(spans, ([from, to], at) => (at % 2 ? filled / 2 : to - from))];
  const place = d3.scaleLinear(knots, reach.map((x) => (width * x) / (reach.at(-1) || 1))).clamp(true);
  return { place, pieces: spans.filter(([from, to], at) => at % 2 === 0 && to > from) };
}

// The horizontal axis that charts over time share: event time in UTC, or rows.
// A label may reach `overhang` pixels to the left of it.
function timeAxis({ domain: [start, end], dated, gaps, blanks, rules }, width, overhang = Infinity) {
  const { place, pieces } = shortenGaps([start, end], gaps, width);
  const format = dated ? (x) => asTick(new Date(x * 1000)) : d3.format(",");
  const hasRoom = (tick) => Math.min(width + 8 - place(tick), place(tick) + overhang) > longest([format(tick)]) / 2;
  const roundTimes = (from, to, count) => d3.utcTicks(from * 1000, to * 1000, count).map((date) => date / 1000);
  const about = (count) => pieces.flatMap(([from, to]) => (dated ? roundTimes : d3.ticks)(from, to, (count * (place(to) - place(from))) / width)).filter(hasRoom);
  const fits = (ticks) => d3.pairs(ticks).every(([a, b]) => place(b) - place(a) > longest([format(a), format(b)]) + 10);
  const fitting = d3.range(Math.ceil(width / 100) + 1, 0, -1).map(about).find(fits) ?? [];
  const thinned = [2, 3, 4].map((step) => about(6).filter((_, at) => at % step === 0)).find(fits) ?? [];
  const ticks = fitting.length >= Math.min(thinned.length, 2) ? fitting : thinned; // one tick gives no scale
  const seen = blanks.filter(([from, to]) => from < end && to > start);
  const reason = ([from, to, ...wordings]) => wordings.find((words) => place(to) - place(from) > longest([words]) + 4);
  return {
    place,
    // The ends of a span, moved apart to at least `least` pixels.
    ends: (from, to, least) => ({ x1: Math.min(place(from), width - least), x2: Math.min(Math.max(place(to), place(from) + least), width) }),
    scale: { type: "linear", domain: [0, width], axis: null },
    spell: (x) => (dated ? d3.utcFormat("%-d %b %Y, %H:%M UTC")(x * 1000) : `row ${format(Math.round(x))}`),
    grid: Plot.gridX(ticks.map(place), { stroke: paint("rule"), strokeOpacity: 1 }),
    labels: Plot.axisX(ticks.map(place), { tickFormat: (_, at) => format(ticks[at]), tickSize: 3, label: null }),
    blanks: Plot.rectX(seen, { x1: (gap) => place(gap[0]), x2: (gap) => place(gap[1]), fill: paint("well"), title: (gap) => gap[2], ariaDescription: "blank" }),
    reasons: Plot.textX(seen.filter(reason), { x: (gap) => (place(gap[0]) + place(gap[1])) / 2, text: reason, ariaDescription: "reason" }),
    rules: Plot.ruleX(rules.filter((x) => x >= start && x <= end), { x: place, stroke: paint("ink"), strokeDasharray: "2 3", title: () => "New baseline" }),
  };
}

// The points that have this field while neither neighbour does, so that no line or area can show them.
const lone = (points, field) => points.filter((p, at) => known(p[field]) && !known(points[at - 1]?.[field]) && !known(points[at + 1]?.[field]));

function timeChart(spec, width) {
  const lines = spec.lines.map((line) => ({
    ...line,
    points: line.x.map((x, at) => ({ name: line.name, x, y: line.y[at], low: line.low[at], high: line.high[at], least: line.least[at], most: line.most[at] })),
  }));
  const points = lines.flatMap((line) => line.points);
  let [low, high] = d3.extent([...spec.covers, ...points.flatMap((p) => [p.y, p.low, p.high, p.least, p.most])].filter(known));
  if (low === high) [low, high] = [low - (Math.abs(low) / 10 || 0), high + (Math.abs(high) / 10 || 1)];
  const vertical = d3.scaleLinear([low, high], [0, 1]).nice(4);
  const format = spec.share ? asPercent : asNumber;
  const digits = 4 + Math.max(0, Math.floor(Math.log10(Math.abs(high) / (high - low)) || 0));
  const brief = (value) => format(Number(value.toPrecision(Math.min(digits, 15))));
  const marginLeft = longest(vertical.ticks(4).map(format)) + 12;
  const axis = timeAxis(spec, width - marginLeft - 8);
  const x = (point) => axis.place(point.x);
  const incidents = spec.marks.map(([from, to, severity]) => ({ ...axis.ends(from, to, 2), colour: paint(severity) }));
  const outside = (p) => spec.flagged && known(p.y) && known(p.low) && (p.y < p.low || p.y > p.high);
  const tip = (p) => [axis.spell(p.x), `${lines[1] ? `${p.name}: ` : ""}${brief(p.y)}`, known(p.low) ? `Band: ${brief(p.low)} to ${brief(p.high)}` : ""];
  return {
    height: 180,
    marginLeft,
    marginRight: 8,
    marginTop: 10,
    marginBottom: 22,
    x: axis.scale,
    color: { type: "identity" },
    y: { domain: vertical.domain(), ticks: vertical.ticks(4), tickFormat: format, tickSize: 0, label: null },
    marks: [
      Plot.gridY(vertical.ticks(4), { stroke: paint("rule"), strokeOpacity: 1 }),
      Plot.rectX(incidents, { x1: "x1", x2: "x2", fill: "colour", fillOpacity: 0.09, ariaDescription: "incident" }),
      Plot.ruleY(incidents, { x1: "x1", x2: "x2", y: vertical.domain()[1], dy: -3, stroke: "colour", strokeWidth: 3 }),
      lines.map(({ points, colour, dashed }) => [
        Plot.areaY(points, { x, y1: "low", y2: "high", fill: paint(colour), fillOpacity: 0.17 }),
        Plot.ruleX(lone(points, "low"), { x, y1: "low", y2: "high", stroke: paint(colour), strokeWidth: 8, strokeOpacity: 0.25, ariaDescription: "band" }),
        Plot.ruleX(points, { x, y1: "least", y2: "most", stroke: paint(colour), strokeOpacity: 0.4 }),
        Plot.line(points, { x, y: "y", stroke: paint(colour), strokeWidth: 1.75, strokeDasharray: dashed ? "4 4" : null }),
        Plot.dot(points.length <= 12 ? points : lone(points, "y"), { x, y: "y", r: 2.2, fill: paint(colour) }),
      ]),
      axis.blanks,
      Plot.dot(points.filter(outside), { x, y: "y", r: 2.6, fill: paint("critical"), ariaDescription: "outside" }),
      axis.reasons,
      axis.rules,
      axis.labels,
      Plot.tip(points.filter((p) => known(p.y)), Plot.pointer({ x, y: "y", title: (p) => tip(p).join("\n").trim(), fill: paint("card") })),
    ],
  };
}

const STRIP_MARGINS = { marginLeft: 6, marginRight: 6, marginTop: 0, marginBottom: 0 };

function stripChart(spec, width) {
  const axis = timeAxis(spec, width - 12, STRIP_MARGINS.marginLeft);
  const cells = spec.cells.map((cell) => ({ ...cell, ...axis.ends(cell.from, cell.to, cell.colour === "heat" ? 0 : 4) }));
  const shared = { fill: (each) => paint(each.colour), title: "title", href: "href" };
  const inset = spec.cells[0]?.colour === "heat" ? 1 : 5;
  return {
    ...STRIP_MARGINS,
    height: 24,
    x: axis.scale,
    color: { type: "identity" },
    opacity: { type: "identity" },
    marks: [
      inset > 1 ? [axis.grid, axis.blanks] : null,
      Plot.rectX(cells, {
        ...shared,
        x1: "x1",
        x2: "x2",
        fillOpacity: (cell) => cell.opacity ?? 1,
        insetTop: inset,
        insetBottom: inset,
        shapeRendering: "crispEdges",
      }),
      inset > 1 ? null : axis.blanks,
      axis.rules,
      Plot.dotX(spec.dots, { ...shared, x: (dot) => axis.place(dot.at), r: 4.5, stroke: paint("card") }),
    ],
  };
}

function axisChart(spec, width) {
  const axis = timeAxis(spec, width - 12, STRIP_MARGINS.marginLeft);
  const height = spec.blanks.length ? 38 : 22;
  return { ...STRIP_MARGINS, height, marginBottom: 21, x: axis.scale, marks: [axis.blanks, axis.reasons, axis.labels] };
}

// Long labels lose their middle, since names tend to differ at their ends.
const labelled = (pixels) => ({ lineWidth: pixels / FONT / 1.08, textOverflow: "ellipsis-middle" });

// A phrase that is wider than `pixels` goes on two lines, if they hold it.
function onTwoLines(label, pixels) {
  if (longest([label]) <= pixels) return label;
  const halves = [...label.matchAll(/ /g)].map(({ index }) => [label.slice(0, index), label.slice(index + 1)]);
  return halves.findLast((lines) => longest(lines) <= pixels)?.join("\n") ?? label;
}

function barChart({ labels, sides, figures, leading }, width) {
  const [marginLeft, marginRight] = [Math.min(longest(labels) + 14, width * 0.4), longest(figures) + 16];
  const rows = d3.range(labels.length);
  const thickness = 0.76 / sides.length;
  const most = d3.max(sides.flatMap((side) => side.values)) || 1;
  return {
    height: labels.length * (8 + 7 * sides.length) + 26,
    marginLeft,
    marginRight,
    marginTop: 4,
    marginBottom: 22,
    x: { domain: [0, most], ticks: Math.max((width - marginLeft - marginRight) / 80, 2), tickFormat: asPercent, tickSize: 0, grid: true, label: null },
    y: { domain: [labels.length, 0], axis: null },
    marks: [
      sides.map(({ name, values, colour }, at) =>
        Plot.rect(rows.filter((row) => known(values[row])), {
          x1: 0,
          x2: (row) => values[row],
          y1: (row) => row + 0.12 + at * thickness,
          y2: (row) => row + 0.08 + (at + 1) * thickness,
          fill: paint(colour),
          title: (row) => `${labels[row]}\n${name}: ${asPercent(values[row])}`,
          ariaDescription: name,
        }),
      ),
      leading ? Plot.ruleY([leading], { stroke: paint("muted"), insetLeft: -marginLeft, insetRight: -marginRight }) : null,
      Plot.text(rows, { y: (row) => row + 0.5, text: (row) => onTwoLines(labels[row], marginLeft - 12), lineHeight: 0.9, title: (row) => labels[row], frameAnchor: "left", textAnchor: "end", dx: -8, ...labelled(marginLeft - 4) }),
      Plot.text(rows, { y: (row) => row + 0.5, text: (row) => figures[row], frameAnchor: "right", textAnchor: "end", dx: marginRight - 1, fill: paint("ink") }),
    ],
  };
}

function jointChart({ rows, columns, sides }, width) {
  const cells = Object.entries(sides).flatMap(([side, table]) =>
    table.flatMap((shares, row) => shares.map((share, column) => ({ side, row, column, share }))),
  ).filter((cell) => known(cell.share));
  const marginLeft = Math.min(longest(rows) + 14, width * 0.3);
  const marginRight = longest(Object.keys(sides)) + 12;
  const most = d3.max(cells, (cell) => cell.share);
  const place = { fy: "side", x: "column", y: "row" };
  return {
    height: 2 * (rows.length * 22 + 16) + 24,
    marginLeft,
    marginRight,
    marginTop: 4,
    marginBottom: 22,
    padding: 0.04,
    x: { domain: d3.range(columns.length) },
    y: { domain: d3.range(rows.length) },
    fy: { domain: Object.keys(sides), label: null, padding: 0.1 },
    opacity: { type: "identity" },
    marks: [
      Plot.axisX({ tickFormat: (at) => columns[at], fontSize: width < 400 ? 10 : FONT, tickSize: 0, label: null, ...labelled((width - marginLeft - marginRight) / columns.length) }),
      Plot.axisY({ tickFormat: (at) => rows[at], tickSize: 0, label: null, ...labelled(marginLeft - 4) }),
      Plot.cell(cells, { ...place, fill: paint("heat"), fillOpacity: (cell) => 0.03 + (0.5 * cell.share) / most }),
      Plot.text(cells, { ...place, text: (cell) => asPercent(cell.share), fill: paint("ink") }),
    ],
  };
}

const CHARTS = { time: timeChart, strip: stripChart, axis: axisChart, bars: barChart, joint: jointChart };

// Draws each chart that can be seen, unless its data and its width are as they were.
function drawCharts() {
  const visible = all(".chart").filter((box) => !box.closest("details:not([open]), [hidden]"));
  for (const [box, width] of visible.map((box) => [box, box.clientWidth])) {
    const drawn = `${width} ${box.dataset.chart}`;
    if (!width || box.drawn === drawn) continue;
    const spec = JSON.parse(box.dataset.chart);
    const svg = Plot.plot({ width, ...CHARTS[spec.kind](spec, width) });
    svg.querySelector("style").remove(); // the page's policy allows only its own
    for (const link of all("a", svg)) link.setAttribute("tabindex", -1); // the lists have the same links
    box.replaceChildren(svg);
    box.drawn = drawn;
  }
}

addEventListener("resize", drawCharts);
addEventListener("beforeprint", drawCharts);
addEventListener("afterprint", () => setTimeout(drawCharts));
document.addEventListener("toggle", ({ target }) => target.open && drawCharts(), true);
