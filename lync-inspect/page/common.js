// What every part of the page needs. Text from the server enters the page only through `make`, `fill` and
// `textContent`, and so never as markup.

export const $ = (id) => document.getElementById(id);

export function make(tag, className = "", ...children) {
  const element = document.createElement(tag);
  element.className = className;
  element.append(...children);
  return element;
}

// Gives a table these rows, each {cells: [[text, class]], className, pick}. Elements are kept, so that a click, the
// focus or a selection outlasts an update.
export function fill(body, rows, tag = "td") {
  while (body.rows.length > rows.length) body.deleteRow(-1);
  rows.forEach(({ cells, className = "", pick }, index) => {
    const row = body.rows[index] ?? body.insertRow();
    while (row.cells.length > cells.length) row.deleteCell(-1);
    cells.forEach(([text = "", kind = ""], at) => {
      const cell = row.cells[at] ?? row.appendChild(make(tag));
      if (cell.textContent !== String(text)) cell.textContent = cell.title = text;
      cell.className = kind;
    });
    row.className = className;
    if (pick) Object.assign(row, { tabIndex: 0, onclick: pick, onkeydown: (event) => event.key === "Enter" && pick() });
  });
}

export async function ask(name, query = {}, method = "GET") {
  // A connection can outlive its server in a process that goes on, and then no answer comes.
  const signal = AbortSignal.timeout(10_000);
  const response = await fetch(`${name}?${new URLSearchParams(query)}`, { method, signal }).catch(() => {
    throw new Error("the server has stopped; after a restart, open the new address that it prints");
  });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

export const seconds = ({ secs, nanos }) => secs + nanos / 1e9;
export const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);
export const count = (number) => Math.round(number).toLocaleString("en-US");
const brief = (number) => String(Number(number.toPrecision(3)));
export const percent = (share) => `${Number((100 * share).toFixed(1))}%`;
export const time = (span) => (span >= 1 ? `${brief(span)} s` : `${Number((1000 * span).toFixed(span < 0.01 ? 1 : 0))} ms`);

export function rate(bytes) {
  if (bytes >= 999_500) return `${brief(bytes / 1e6)} MB/s`;
  return bytes >= 999.5 ? `${brief(bytes / 1e3)} kB/s` : `${bytes < 1 ? Number(bytes.toFixed(2)) : brief(bytes)} B/s`;
}
