// Draws the charts that dashboards/web/charts.py describes, with Observable Plot.

const FONT = 11.5;
const LETTER = 6.6; // pixels, about
const paint = (colour) => `var(--${colour === "warning" ? "amber" : colour})`;
const known = (value) => value !== null && value !== undefined;
const asPercent = d3.format(".3~%");
const asNumber = (value) => d3.format(value && (Math.abs(value) >= 1e15 || Math.abs(value) < 1e-6) ? ".4~e" : ",.12~r")(value);
const longest = (labels) => LETTER * Math.max(0, ...labels.map((label) => label.length));
const utcFormats = [
  [d3.utcSecond, "%H:%M:%S.%L"],
  [d3.utcMinute, "%H:%M:%S"],
  [d3.utcDay, "%H:%M"],
  [d3.utcYear, "%-d %b"],
];
const asTick = (date) => d3.utcFormat(utcFormats.find(([unit]) => unit(date) < date)?.[1] ?? "%Y")(date);

// The horizontal axis that charts over time share: event time in UTC, or rows.
// A label may reach `overhang` pixels to the left of it.
function timeAxis({ domain: [start, end], dated, blanks, rules }, width, overhang = Infinity) {
  const place = (x) => {
    const inside = Math.min(Math.max(x, start), end);
    return dated ? new Date(inside * 1000) : inside;
  };
  const domain = [place(start), place(end)];
  const scale = (dated ? d3.scaleUtc : d3.scaleLinear)(domain, [0, width]);
  const format = dated ? asTick : d3.format(",");
  const fits = (ticks) => d3.pairs(ticks).every(([a, b]) => scale(b) - scale(a) > longest([format(a), format(b)]) + 10);
  const hasRoom = (tick) => Math.min(width + 8 - scale(tick), scale(tick) + overhang) > longest([format(tick)]) / 2;
  const fitting = d3.range(Math.ceil(width / 100) + 1, 0, -1).map((count) => scale.ticks(count).filter(hasRoom)).find(fits) ?? [];
  const thinned = [2, 3, 4].map((step) => scale.ticks(6).filter(hasRoom).filter((_, at) => at % step === 0)).find(fits) ?? [];
  const ticks = fitting.length >= Math.min(thinned.length, 2) ? fitting : thinned; // one tick gives no scale
  const gaps = blanks.filter(([from, to]) => from < end && to > start);
  const wide = gaps.filter(([from, to]) => scale(place(to)) - scale(place(from)) > 56);
  return {
    place,
    pixel: (end - start) / width,
    scale: { type: dated ? "utc" : "linear", domain, axis: null },
    spell: (x) => (dated ? d3.utcFormat("%-d %b %Y, %H:%M UTC")(place(x)) : `row ${format(Math.round(x))}`),
    grid: Plot.gridX(ticks, { stroke: paint("rule"), strokeOpacity: 1 }),
    labels: Plot.axisX(ticks, { tickFormat: format, tickSize: 3, label: null }),
    blanks: Plot.rectX(gaps, { x1: (gap) => place(gap[0]), x2: (gap) => place(gap[1]), fill: paint("well"), title: (gap) => gap[2], ariaDescription: "blank" }),
    reasons: Plot.textX(wide, { x: (gap) => place((Math.max(gap[0], start) + Math.min(gap[1], end)) / 2), text: (gap) => gap[2] }),
    rules: Plot.ruleX(rules.filter((x) => x >= start && x <= end), { x: place, stroke: paint("ink"), strokeDasharray: "2 3", title: () => "New baseline" }),
  };
}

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
  const outside = (p) => spec.flagged && known(p.y) && known(p.low) && (p.y < p.low || p.y > p.high);
  const tip = (p) => [axis.spell(p.x), `${lines[1] ? `${p.name}: ` : ""}${brief(p.y)}`, known(p.low) ? `Band: ${brief(p.low)} to ${brief(p.high)}` : ""];
  return {
    height: 180,
    marginLeft,
    marginRight: 8,
    marginTop: 10,
    marginBottom: 22,
    x: axis.scale,
    y: { domain: vertical.domain(), ticks: vertical.ticks(4), tickFormat: format, tickSize: 0, label: null },
    marks: [
      Plot.gridY(vertical.ticks(4), { stroke: paint("rule"), strokeOpacity: 1 }),
      spec.marks.map(([from, to, severity]) =>
        Plot.rectX([0], { x1: () => axis.place(Math.min(from, spec.domain[1] - 2 * axis.pixel)), x2: () => axis.place(Math.max(to, from + 2 * axis.pixel)), fill: paint(severity), fillOpacity: 0.11, ariaDescription: "incident" }),
      ),
      lines.map(({ points, colour, dashed }) => [
        Plot.areaY(points, { x, y1: "low", y2: "high", fill: paint(colour), fillOpacity: 0.17 }),
        Plot.ruleX(points, { x, y1: "least", y2: "most", stroke: paint(colour), strokeOpacity: 0.4 }),
        Plot.line(points, { x, y: "y", stroke: paint(colour), strokeWidth: 1.75, strokeDasharray: dashed ? "4 4" : null }),
        points.length <= 12 ? Plot.dot(points, { x, y: "y", r: 2.2, fill: paint(colour) }) : null,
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
  const least = (cell) => (cell.colour === "heat" ? 0 : 4 * axis.pixel);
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
      Plot.rectX(spec.cells, {
        ...shared,
        x1: (cell) => axis.place(Math.min(cell.from, spec.domain[1] - least(cell))),
        x2: (cell) => axis.place(Math.max(cell.to, cell.from + least(cell))),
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
      Plot.text(rows, { y: (row) => row + 0.5, text: (row) => labels[row], title: (row) => labels[row], frameAnchor: "left", textAnchor: "end", dx: -8, ...labelled(marginLeft - 4) }),
      Plot.text(rows, { y: (row) => row + 0.5, text: (row) => figures[row], frameAnchor: "right", textAnchor: "end", dx: marginRight - 1, fill: paint("ink") }),
    ],
  };
}

function jointChart({ rows, columns, sides }, width) {
  const cells = Object.entries(sides).flatMap(([side, table]) =>
    table.flatMap((shares, row) => shares.map((share, column) => ({ side, row, column, share }))),
  ).filter((cell) => known(cell.share));
  const marginLeft = Math.min(longest(rows) + 14, width * 0.3);
  const most = d3.max(cells, (cell) => cell.share);
  const place = { fy: "side", x: "column", y: "row" };
  return {
    height: 2 * (rows.length * 22 + 16) + 24,
    marginLeft,
    marginRight: 46,
    marginTop: 4,
    marginBottom: 22,
    padding: 0.04,
    x: { domain: d3.range(columns.length) },
    y: { domain: d3.range(rows.length) },
    fy: { domain: Object.keys(sides), label: null, padding: 0.1 },
    opacity: { type: "identity" },
    marks: [
      Plot.axisX({ tickFormat: (at) => columns[at], fontSize: width < 400 ? 10 : FONT, tickSize: 0, label: null, ...labelled((width - marginLeft - 46) / columns.length) }),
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
