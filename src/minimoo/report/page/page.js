// User text enters the page only through `append` and `textContent`, never as markup.
const findElement = (selector) => document.querySelector(selector);
const run = JSON.parse(findElement("#data").textContent);
const { columns, solutions } = run;
const state = { selectedRow: run.pick ?? 0, withinLimits: solutions.map(() => true), view: null };

function createElement(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

const createRow = (tag, ...cells) => createElement("tr", {}, ...cells.map((cell) => createElement(tag, {}, cell)));
const formatPercent = (fraction) => `${Math.round(100 * fraction)}%`;
const getClassName = (column) => column.kind + (column.numbers ? "" : " text");

function formatTitle({ name, kind, direction }) {
  if (kind === "holdout") return `holdout ${name}`;
  return direction ? `${name} (${direction})` : name;
}

// The solution table

// Returns the interval half-width of `row`, or of its difference from `otherRow`; null if it has none.
function computeHalfWidth(column, row, otherRow) {
  const errors = column.errors?.[row];
  if (!errors || errors[0] === null) return null;
  return Math.hypot(...errors.map((error, index) => error - (column.errors[otherRow]?.[index] ?? 0)));
}

function formatCell(column, row) {
  const halfWidth = computeHalfWidth(column, row);
  return column.texts[row] + (halfWidth ? ` ± ${Number(halfWidth.toPrecision(2))}` : "");
}

const rowElements = solutions.map((solution, row) => {
  const marker = createElement("td", {}, (row === run.pick ? "★" : "") + (solution.caveat ? "!" : ""));
  const cells = columns.map((column) => createElement("td", { className: getClassName(column) }, formatCell(column, row)));
  const onkeydown = (event) => event.key === "Enter" && selectRow(row);
  return createElement("tr", { tabIndex: 0, onclick: () => selectRow(row), onkeydown }, marker, ...cells);
});

function sortRows({ numbers, texts }, header) {
  const sign = header.ariaSort === "ascending" ? -1 : 1;
  for (const sibling of header.parentNode.children) sibling.ariaSort = null;
  header.ariaSort = sign > 0 ? "ascending" : "descending";
  const compareRows = numbers
    ? (a, b) => (numbers[a] === null) - (numbers[b] === null) || sign * (numbers[a] - numbers[b])
    : (a, b) => sign * texts[a].localeCompare(texts[b], undefined, { numeric: true });
  const order = [...rowElements.keys()].sort(compareRows);
  findElement("#solutions tbody").replaceChildren(...order.map((row) => rowElements[row]));
}

function buildTable() {
  const headers = columns.map((column) => {
    const onclick = (event) => sortRows(column, event.currentTarget);
    return createElement("th", { className: getClassName(column), onclick }, createElement("button", {}, formatTitle(column)));
  });
  findElement("#solutions thead tr").append(createElement("th"), ...headers);
  findElement("#solutions tbody").append(...rowElements);
  const notes = ["Click a solution in the chart or the table to select it, or a heading to sort."];
  if (run.level) {
    notes.push(`± is a ${formatPercent(run.level)} interval. Grey values differ from the selected solution's by no more than noise.`);
  }
  if (run.hidden) notes.push(`${run.hidden} more parameters are shown only for the selected solution.`);
  findElement("#table-note").textContent = notes.join(" ");
}

// Limits. Holdout columns have none, because the selection must not depend on them.

function buildLimits() {
  const form = findElement("#limits");
  const valueColumns = columns.filter((column) => column.kind === "value" && column.numbers);
  const limits = valueColumns.map(({ name, numbers, texts }) => {
    const order = [...numbers.keys()].filter((row) => numbers[row] !== null).sort((a, b) => numbers[a] - numbers[b]);
    const createInput = (label, row) =>
      createElement("input", { type: "number", step: "any", placeholder: texts[row] ?? "", ariaLabel: `${name} ${label}` });
    const low = createInput("at least", order[0]);
    const high = createInput("at most", order.at(-1));
    form.append(createElement("span", {}, low, " ≤ ", createElement("b", {}, name), " ≤ ", high));
    return { numbers, low, high };
  });
  form.append(createElement("button", { type: "reset" }, "Clear"));
  form.onreset = () => setTimeout(form.oninput);
  form.onsubmit = () => false;
  form.oninput = () => {
    const active = limits.filter(({ low, high }) => low.value || high.value);
    const isWithin = (value, low, high) => value !== null && !(value < low.valueAsNumber || value > high.valueAsNumber);
    state.withinLimits = solutions.map((_, row) => active.every(({ numbers, low, high }) => isWithin(numbers[row], low, high)));
    renderState();
  };
}

// The selected solution

function selectRow(row, shouldScroll = false) {
  state.selectedRow = row;
  renderState();
  if (shouldScroll) findElement(".scroll").scrollTop = rowElements[row].offsetTop - 150;
}

function renderSelection() {
  const row = state.selectedRow;
  const isSuggested = row === run.pick;
  findElement("#pick-title").textContent = isSuggested ? "★ The suggested pick" : "Selected";
  const notes = [
    solutions[row].caveat && `! It ${solutions[row].caveat}.`,
    !state.withinLimits[row] && "It is outside your limits.",
  ];
  findElement("#pick-note").textContent = notes.filter(Boolean).join(" ");
  const holdoutColumns = columns.filter((column) => column.kind === "holdout");
  const valueRows = columns.filter((column) => column.kind === "value").map((column) => {
    const holdoutText = holdoutColumns.find(({ name }) => name === column.name)?.texts[row] ?? "";
    const cells = [createElement("td", {}, formatCell(column, row)), createElement("td", { className: "holdout" }, holdoutText)];
    return createElement("tr", {}, createElement("th", {}, formatTitle(column)), ...cells);
  });
  const headerRows = holdoutColumns.length ? [createRow("th", "", "search", "holdout")] : [];
  findElement("#pick-values").replaceChildren(...headerRows, ...valueRows);
  findElement("#params").textContent = solutions[row].params;
  findElement("#copy").textContent = "Copy the parameters";
  findElement("#back").hidden = isSuggested || run.pick === null;
}

function renderState() {
  const { selectedRow, withinLimits, view } = state;
  rowElements.forEach((element, row) => {
    element.hidden = !withinLimits[row];
    element.ariaSelected = String(row === selectedRow);
    columns.forEach((column, index) => {
      if (!column.errors) return;
      const halfWidth = computeHalfWidth(column, row, selectedRow);
      const difference = Math.abs(column.numbers[row] - column.numbers[selectedRow]);
      element.cells[index + 1].classList.toggle("noise", row !== selectedRow && halfWidth !== null && difference <= halfWidth);
    });
  });
  findElement("#count").textContent = `${withinLimits.filter(Boolean).length} of ${solutions.length} within the limits.`;
  renderSelection();
  const getPointState = (row) => (row === selectedRow ? "picked" : withinLimits[row] ? "in" : "out");
  const points = run.charts.front.datasets.front.map((point) => ({ ...point, state: getPointState(point.i) }));
  view?.data("front", points).runAsync();
}

async function copyParams() {
  getSelection().selectAllChildren(findElement("#params"));
  await navigator.clipboard.writeText(findElement("#params").textContent);
  findElement("#copy").textContent = "Copied";
}

// Static sections

function renderImportances() {
  findElement("#importance").hidden = !run.importances.length;
  for (const { objective, explained, rows } of run.importances) {
    const tableRows = rows.map(([name, share, sign]) => {
      const bar = createElement("div", { className: "bar", style: `width: ${Math.max(1, 90 * share)}px` });
      const tableRow = createRow("td", name, ["↓", "", "↑"][sign + 1], formatPercent(share), bar);
      tableRow.cells[0].title = name;
      return tableRow;
    });
    const isReliable = explained >= 0.1;
    const note = isReliable ? `These effects explain ${formatPercent(explained)} of it.` : "No parameter has a clear effect by itself.";
    const heading = [createElement("h3", {}, objective), createElement("p", { className: "note" }, note)];
    const table = createElement("table", {}, ...(isReliable ? tableRows : []));
    findElement("#importance .columns").append(createElement("div", {}, ...heading, table));
  }
}

function renderText() {
  const subtitle = solutions.length ? "Every value was measured on the full data." : "No candidate has been scored on all rows yet.";
  findElement("#headline").textContent = run.headline;
  findElement("#subtitle").textContent = subtitle;
  if (!run.feasible) findElement("#front-title").textContent = "The nearest misses: none meets the constraints";
  findElement("#comparison-text").textContent = run.comparison ?? "";
  findElement("#failures").hidden = !run.failures.length;
  const failureRows = run.failures.map((cells) => createRow("td", ...cells));
  findElement("#failures table").append(createRow("th", "Count", "Reason", "First occurrence"), ...failureRows);
}

// Returns the chart's Vega view, or hides its section if the report has no such chart.
async function renderChart(name) {
  const spec = run.charts[name];
  findElement(`#${name}`).hidden = !spec;
  if (spec) return (await vegaEmbed(`#${name}-chart`, structuredClone(spec), { actions: false, renderer: "svg" })).view;
}

renderText();
renderImportances();
if (solutions.length) {
  buildTable();
  buildLimits();
  selectRow(state.selectedRow, true);
  findElement("#copy").onclick = copyParams;
  findElement("#back").onclick = () => selectRow(run.pick, true);
}
[state.view] = await Promise.all(["front", "progress", "effort", "agreement", "comparison"].map(renderChart));
state.view?.addEventListener("click", (_, item) => item?.datum?.i !== undefined && selectRow(item.datum.i, true));
document.body.dataset.ready = "yes";
