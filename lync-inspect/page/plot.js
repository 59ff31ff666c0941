// A plot of the last minute, with a legend that gives the latest values, or those under the pointer.

import { make, sum } from "./common.js";

export const WINDOW = 60;
const COLOURS = ["#5eb1ff", "#5fd3a1", "#f2b455", "#c79bff", "#ff8fa8", "#56d4dd", "#d4d96a"];
const GREY = "#6b788d";
const [LEFT, TOP, BOTTOM] = [62, 7, 17];

export class Plot {
  // `least` is the lowest that the top of the scale can be.
  constructor(figure, { format, least, stacked = false }) {
    Object.assign(this, { format, least, stacked, times: [], series: [], colours: new Map() });
    this.canvas = figure.appendChild(make("canvas"));
    this.legend = figure.appendChild(make("ul", "legend"));
    this.canvas.onpointermove = (event) => this.draw((this.pointer = event.offsetX));
    this.canvas.onpointerleave = () => this.draw((this.pointer = undefined));
    new ResizeObserver(() => this.draw()).observe(this.canvas);
  }

  // Each series is {name, values, grey}, with a value or undefined for each of the times.
  show(times, series) {
    // A series keeps its colour for as long as it is shown.
    for (const name of this.colours.keys()) if (!series.some((one) => one.name === name)) this.colours.delete(name);
    for (const { name, grey } of series.filter(({ name }) => !this.colours.has(name))) {
      const taken = [...this.colours.values()];
      this.colours.set(name, grey ? GREY : (COLOURS.find((colour) => !taken.includes(colour)) ?? GREY));
    }
    Object.assign(this, { times, series });
    this.draw();
  }

  draw() {
    const { canvas, times, series } = this;
    const [width, height, pen] = [canvas.clientWidth, canvas.clientHeight, canvas.getContext("2d")];
    [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
    pen.scale(devicePixelRatio, devicePixelRatio);

    const below = (layer, at) => (this.stacked ? sum(series.slice(0, layer).map(({ values }) => values[at] ?? 0)) : 0);
    const tops = series.map(({ values }, layer) => values.map((value, at) => below(layer, at) + value));
    const top = roundUp(Math.max(this.least, ...tops.flat().filter(Number.isFinite)));
    const span = Math.min(WINDOW, Math.max(10, times.at(-1) - times[0] || 0));
    const x = (time) => width - 2 - ((times.at(-1) - time) / span) * (width - 2 - LEFT);
    const y = (value) => height - BOTTOM - (value / top) * (height - BOTTOM - TOP);

    Object.assign(pen, { font: "10px system-ui, sans-serif", textAlign: "right", textBaseline: "middle" });
    for (const value of [0, top / 2, top]) {
      pen.fillStyle = "#283142";
      pen.fillRect(LEFT, Math.round(y(value)), width, 1);
      pen.fillStyle = "#909cb0";
      pen.fillText(this.format(value), LEFT - 6, y(value));
    }
    pen.fillText("now", width, height - 6);
    pen.textAlign = "left";
    pen.fillText(`${Math.round(span)} s ago`, LEFT, height - 6);

    for (const [layer, { name }] of [...series.entries()].reverse()) {
      const known = [...times.keys()].filter((at) => Number.isFinite(tops[layer][at]));
      const path = new Path2D();
      known.forEach((at) => path.lineTo(x(times[at]), y(tops[layer][at])));
      const colour = this.colours.get(name);
      Object.assign(pen, { strokeStyle: colour, fillStyle: `${colour}55`, lineWidth: 1.5, lineJoin: "round" });
      pen.stroke(path);
      if (!this.stacked) continue;
      known.reverse().forEach((at) => path.lineTo(x(times[at]), y(below(layer, at))));
      pen.fill(path);
    }

    let shown = times.length - 1;
    if (this.pointer !== undefined && shown >= 0) {
      const distances = times.map((time) => Math.abs(x(time) - this.pointer));
      shown = distances.indexOf(Math.min(...distances));
      pen.fillStyle = "#dfe5ee";
      pen.fillRect(x(times[shown]), TOP, 1, height - BOTTOM - TOP);
    }
    this.legend.replaceChildren(
      ...series.map(({ name, values }) => {
        const [swatch, value] = [make("i"), Number.isFinite(values[shown]) ? this.format(values[shown]) : "–"];
        swatch.style.background = this.colours.get(name);
        return Object.assign(make("li", "", swatch, make("span", "", name), value), { title: name });
      }),
    );
  }
}

function roundUp(value) {
  const unit = 10 ** Math.floor(Math.log10(value));
  return unit * [1, 1.2, 1.6, 2, 2.4, 3, 3.6, 4, 5, 6, 8, 10].find((multiple) => unit * multiple >= value * 0.999999);
}
