// Hover, search, sorting and downloads. Without this, the page still shows every figure and the top of each table.
const PAGE = 15, REACH = 8;

function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

class Source {
  constructor(packed, texts) {
    Object.assign(this, packed, { texts, cells: new Map(Object.entries(texts)) });
    for (const [name, text] of Object.entries(packed.numbers)) {
      const letters = atob(text), bytes = new Uint8Array(letters.length);
      for (let i = 0; i < bytes.length; i++) bytes[i] = letters.charCodeAt(i);
      this.cells.set(name, new Float32Array(bytes.buffer));
    }
    this.rows = Array.from(texts.feature.keys());
  }

  // P-values are held as negative logs, because they are too small for 32 bits.
  text(column, row) {
    const value = this.cells.get(column)[row];
    if (typeof value === "string") return value;
    if (Number.isNaN(value)) return "";
    if (!this.logged.includes(column)) return Math.abs(value) >= 1000 ? value.toFixed(0) : value.toPrecision(3);
    return value > 323 ? "0" : value > 3 ? (10 ** -value).toExponential(2) : (10 ** -value).toPrecision(3);
  }

  sorted(column, descending) {
    const cells = this.cells.get(column), sign = descending === this.logged.includes(column) ? 1 : -1;
    const isBlank = (row) => cells[row] === "" || Number.isNaN(cells[row]);
    const compare = Array.isArray(cells) ? new Intl.Collator("en", { numeric: true }).compare : (a, b) => a - b;
    return this.rows.slice().sort((a, b) => isBlank(a) - isBlank(b) || sign * compare(cells[a], cells[b]));
  }

  matches(row, words) {
    this.searchable ??= this.rows.map((r) => Object.values(this.texts).map((cells) => cells[r]).join(" ").toLowerCase());
    return words.some((word) => this.searchable[row].includes(word));
  }
}

const packed = JSON.parse(document.getElementById("sources").textContent);
const sources = new Map(packed.map((one) => [one.id, new Source(one, packed.find((p) => p.id === one.textsFrom).texts)]));
const tip = document.body.appendChild(make("div", { className: "tip", hidden: true }));

function ring(svg, x, y, className) {
  const circle = document.createElementNS(svg.namespaceURI, "circle");
  const attributes = { class: className, cx: x, cy: y, r: 5, fill: "none", stroke: "black", "stroke-width": 1.5 };
  for (const [name, value] of Object.entries(attributes)) circle.setAttribute(name, value);
  svg.append(circle);
}

function enliven(svg) {
  const { source: id, x, y, frame } = JSON.parse(svg.dataset.hover), source = sources.get(id);
  const place = (column, [low, high, from, to]) =>
    source.cells.get(column).map((value) => from + ((value - low) / (high - low)) * (to - from));
  const xs = place(x, frame.x), ys = place(y, frame.y);
  const mark = (rows, className) => {
    for (const old of svg.querySelectorAll(`.${className}`)) old.remove();
    for (const row of rows) if (Number.isFinite(xs[row] + ys[row])) ring(svg, xs[row], ys[row], className);
  };
  (source.markers ??= []).push((rows) => mark(rows, "match"));

  svg.onpointermove = (event) => {
    const at = new DOMPoint(event.clientX, event.clientY).matrixTransform(svg.getScreenCTM().inverse());
    let nearest = -1, least = REACH ** 2;
    for (let row = 0; row < xs.length; row++) {
      const squared = (xs[row] - at.x) ** 2 + (ys[row] - at.y) ** 2;
      if (squared < least) [nearest, least] = [row, squared];
    }
    mark(nearest < 0 ? [] : [nearest], "hovered");
    tip.hidden = nearest < 0;
    if (tip.hidden) return;
    const names = [source.nameColumn, "feature"].filter(Boolean).map((column) => source.text(column, nearest));
    const numbers = [...new Set([x, y, ...source.logged])].map((column) => `${column}  ${source.text(column, nearest)}`);
    tip.textContent = [...names.filter(Boolean), ...numbers].join("\n");
    tip.style.left = `${Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 20)}px`;
    tip.style.top = `${event.clientY + 14}px`;
  };
  svg.onpointerleave = () => {
    tip.hidden = true;
    mark([], "hovered");
  };
}

function browse(listing) {
  const source = sources.get(listing.dataset.source), table = listing.querySelector("table");
  const [p, fdr] = source.logged, cutoff = -Math.log10(source.fdrLevel);
  const search = make("input", { type: "search", placeholder: "Find one or more names", ariaLabel: "Search", size: 28 });
  const called = make("input", { type: "checkbox" }), count = make("output");
  const [back, forth] = ["Previous", "Next"].map((textContent) => make("button", { textContent }));
  const only = make("label", {}, called, ` FDR < ${source.fdrLevel} only`);
  table.parentElement.before(make("div", { className: "tools" }, search, only, count, back, forth));
  const heads = [...table.tHead.rows[0].cells];
  let order, rows, first;

  function show(from) {
    first = from;
    const shown = rows.slice(first, first + PAGE), number = (n) => n.toLocaleString("en");
    const line = (row) => make("tr", {}, ...source.columns.map((column) => make("td", {}, source.text(column, row))));
    table.tBodies[0].replaceChildren(...shown.map(line));
    count.value = rows.length ? `${number(first + 1)}–${number(first + shown.length)} of ${number(rows.length)}` : "No match";
    back.disabled = first === 0;
    forth.disabled = first + PAGE >= rows.length;
  }
  function filter() {
    const words = search.value.toLowerCase().split(/[\s,;]+/).filter(Boolean), scores = source.cells.get(fdr);
    rows = order.filter((row) => (!called.checked || scores[row] > cutoff) && (!words.length || source.matches(row, words)));
    for (const mark of source.markers) mark(words.length && rows.length <= 100 ? rows : []);
    show(0);
  }
  function sort(column, descending) {
    heads.forEach((head, i) => (head.ariaSort = source.columns[i] !== column ? null : descending ? "descending" : "ascending"));
    order = source.sorted(column, descending);
    filter();
  }

  heads.forEach((head, i) => {
    const onclick = () => sort(source.columns[i], head.ariaSort === "ascending");
    head.replaceChildren(make("button", { onclick }, head.textContent));
  });
  search.oninput = called.oninput = filter;
  back.onclick = () => show(first - PAGE);
  forth.onclick = () => show(first + PAGE);
  sort(p, false);
}

function download(svg) {
  const copy = svg.cloneNode(true);
  copy.removeAttribute("data-hover");
  const href = URL.createObjectURL(new Blob([new XMLSerializer().serializeToString(copy)], { type: "image/svg+xml" }));
  make("a", { href, download: `${svg.ariaLabel.toLowerCase().replace(/[^\p{L}\p{N}]+/gu, "-")}.svg` }).click();
}

document.querySelectorAll("svg[data-hover]").forEach(enliven);
document.querySelectorAll("[data-source]").forEach(browse);
for (const svg of document.querySelectorAll("figure svg")) {
  svg.after(make("button", { title: "Download this figure", onclick: () => download(svg) }, "↓ SVG"));
}
