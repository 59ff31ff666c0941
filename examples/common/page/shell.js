// What the examples' pages share: the form that joins a game, the line of figures, and a few ways of drawing.

const TURN = 2 * Math.PI;
const [join, status, figures] = ["#join", "#status", "#figures"].map(selector => document.querySelector(selector));

export const element = (tag, properties) => Object.assign(document.createElement(tag), properties);

/** The way into a game and back out of it. `play(ticket)` joins, and throws if it cannot. */
export class Shell {
  #meter;

  constructor(play) {
    this.play = play;
    join.onsubmit = event => {
      event.preventDefault();
      this.#enter();
    };
    this.#ask("");
  }

  get isPlaying() {
    return join.hidden;
  }

  /** Hides the form, once there is something to see behind it. */
  begin() {
    join.hidden = true;
  }

  end(reason, worthRetrying) {
    this.#ask(reason[0].toUpperCase() + reason.slice(1) + ".");
    if (worthRetrying) this.#enter();
  }

  /** Shows the round trip, the bytes that arrive and whatever else is given, once a second. */
  showFigures({ ping, received }, ...more) {
    const now = performance.now();
    this.#meter ??= { now, received };
    if (now - this.#meter.now < 1000) return;
    const rate = (received - this.#meter.received) / (now - this.#meter.now);
    figures.value = [`${ping} ms`, `${rate.toFixed(1)} kB/s`, ...more].join(" · ");
    this.#meter = { now, received };
  }

  #ask(message) {
    [join.hidden, join.inert, status.textContent] = [false, false, message];
    join.elements[0].focus();
  }

  /** A ticket after `#` in the address leads to any server. Otherwise the site has its own, which is always fresh. */
  async #enter() {
    [join.inert, status.textContent, this.#meter] = [true, "Connecting…", undefined];
    try {
      this.play(location.hash.slice(1) || (await fetch("ticket").then(response => response.text(), () => {
        throw new Error("the server is not running");
      })));
    } catch (error) {
      this.end(error.message, false);
    }
  }
}

/** A canvas that is drawn on in a map's own units, with y pointing down. */
export class Easel {
  constructor(canvas, size) {
    Object.assign(this, { canvas, size, pen: canvas.getContext("2d", { alpha: false }) });
  }

  /** Begins a picture, with as many pixels as the canvas now has on the screen. */
  fit() {
    const { canvas, pen, size: [width, height] } = this;
    const pixels = Math.round(canvas.clientWidth * devicePixelRatio);
    if (canvas.width != pixels) [canvas.width, canvas.height] = [pixels, Math.round(pixels * height / width)];
    pen.setTransform(pixels / width, 0, 0, pixels / width, 0, 0);
    pen.lineCap = pen.lineJoin = "round";
  }

  box(x, y, width, height, tint) {
    this.pen.fillStyle = tint;
    this.pen.fillRect(x, y, width, height);
  }

  disc(centre, radius, tint) {
    this.pen.fillStyle = tint;
    this.pen.beginPath();
    this.pen.arc(...centre, radius, 0, TURN);
    this.pen.fill();
  }

  line(from, to, width, tint) {
    Object.assign(this.pen, { strokeStyle: tint, lineWidth: width }).beginPath();
    this.pen.moveTo(...from);
    this.pen.lineTo(...to);
    this.pen.stroke();
  }

  /** It is set in real pixels, since browsers space the letters of a tiny font badly. */
  text(text, [x, y], size, tint) {
    const { pen } = this;
    const scale = pen.getTransform().a;
    pen.save();
    pen.resetTransform();
    Object.assign(pen, { font: `600 ${Math.round(size * scale)}px system-ui, sans-serif`, textAlign: "center", fillStyle: tint });
    pen.fillText(text, x * scale, y * scale);
    pen.restore();
  }
}

/** Where a pointer is on a map of this size, from its lower left corner. */
export function pointOf(event, canvas, [width, height]) {
  const box = canvas.getBoundingClientRect();
  return [(event.clientX - box.left) / box.width * width, (box.bottom - event.clientY) / box.height * height];
}

const WAYS = {
  KeyW: [0, 1], KeyA: [-1, 0], KeyS: [0, -1], KeyD: [1, 0],
  ArrowUp: [0, 1], ArrowLeft: [-1, 0], ArrowDown: [0, -1], ArrowRight: [1, 0],
};

export const isWay = code => code in WAYS;

/** Right and up, each from -1 to 1, for the direction keys that are held. */
export function wayOf(held) {
  return [0, 1].map(axis => Math.sign([...held].reduce((sum, code) => sum + WAYS[code][axis], 0)));
}
