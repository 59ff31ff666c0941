// Draws scenes on the canvas, in metres from the centre spot, with y pointing up.

import { Easel } from "./shell.js";

const TURN = 2 * Math.PI;
const TEAMS = ["#60a5fa", "#fb923c"];
const [OUTSIDE, FLOOR, MARKINGS, WALL, OWN] = ["#090d16", "#0f1626", "#1c2742", "#3a4a70", "#5eead4"];
/** Each effect's ring: how far it spreads, for how many milliseconds, and its colour. */
const RINGS = {
  shot: [1.6, 150, "#fde68a"],
  blast: [4, 400, "#fb7185"],
  kick: [2.2, 250, "#e5eaf3"],
  crash: [2.4, 250, "#fbbf24"],
  goal: [12, 900, "#86efac"],
};

export class Painter extends Easel {
  /** The effects that are showing, by id. */
  #rings = new Map();

  constructor(canvas, arena) {
    super(canvas, arena.size);
    this.arena = arena;
  }

  paint({ score, cars, gunners, balls, crates, rockets, fired, cancelled }, now) {
    for (const { id, kind, pos } of fired) this.#rings.set(id, { kind, pos, born: now });
    for (const id of cancelled) this.#rings.delete(id);
    this.paintPitch(score);
    for (const [bodies, draw] of [
      [crates, this.#crate], [balls, this.#ball], [cars, this.#car], [gunners, this.#gunner], [rockets, this.#rocket],
    ]) {
      for (const body of bodies) this.#inFrameOf(body, draw);
    }
    this.#spreadRings(now);
  }

  /** Begins a picture, and leaves the pen in the pitch's own coordinates. */
  paintPitch(score) {
    const { pen, size: [width, height], arena: { outline, wall, half, goal } } = this;
    this.fit();
    this.box(0, 0, width, height, OUTSIDE);
    const walls = new Path2D(`M${outline.join("L")}Z`);
    const centre = () => pen.transform(1, 0, 0, -1, width / 2, height / 2);
    pen.save();
    centre();
    pen.fillStyle = FLOOR;
    pen.fill(walls);
    this.#ring([0, 0], 4, 0.15, MARKINGS);
    this.line([0, -half[1]], [0, half[1]], 0.15, MARKINGS);
    this.box(-half[0] - goal[0], -goal[1], goal[0], 2 * goal[1], TEAMS[0] + "30");
    this.box(half[0], -goal[1], goal[0], 2 * goal[1], TEAMS[1] + "30");
    Object.assign(pen, { strokeStyle: WALL, lineWidth: 2 * wall }).stroke(walls);
    pen.restore();
    score.forEach((goals, team) => this.text(goals, [width / 2 + (team ? 3 : -3), 5.5], 3.5, TEAMS[team] + "90"));
    centre();
  }

  #inFrameOf(body, draw) {
    this.pen.save();
    this.pen.translate(...body.pos);
    this.pen.rotate(body.angle);
    draw.call(this, body);
    this.pen.restore();
  }

  /** A crate that this page predicts is brighter than one that it only interpolates. */
  #crate({ predicted }) {
    const side = this.arena.crate_half;
    this.box(-side, -side, 2 * side, 2 * side, predicted ? "#d6b27a" : "#85704f");
    this.box(-0.65 * side, -0.65 * side, 1.3 * side, 1.3 * side, predicted ? "#a17c45" : "#5f4e34");
  }

  #ball() {
    const radius = this.arena.ball;
    this.disc([0, 0], radius, "#e5eaf3");
    for (const angle of [0, 1, 2].map(third => third * TURN / 3)) {
      this.disc([Math.cos(angle) * 0.52 * radius, Math.sin(angle) * 0.52 * radius], 0.24 * radius, WALL);
    }
  }

  #car({ number, own }) {
    const [length, width] = this.arena.car;
    if (own) this.#ring([0, 0], 1.6 * length, 0.12, OWN);
    for (const x of [-0.85, 0.35]) this.box(x * length, -1.2 * width, 0.5 * length, 2.4 * width, "#475569");
    this.box(-length, -width, 2 * length, 2 * width, TEAMS[number % 2]);
    this.box(0.25 * length, -0.75 * width, 0.35 * length, 1.5 * width, FLOOR);
  }

  #gunner({ own }) {
    const tint = own ? OWN : "#e5eaf3";
    if (own) this.line([2, 0], [9, 0], 0.08, OWN + "50");
    this.line([0, 0], [1.4, 0], 0.26, tint);
    this.disc([0, 0], 0.45, tint);
  }

  #rocket() {
    this.line([-1.6, 0], [0, 0], 0.35, "#fb718560");
    this.line([-0.5, 0], [0, 0], 0.3, "#fde68a");
  }

  #spreadRings(now) {
    for (const [id, { kind, pos, born }] of this.#rings) {
      const [reach, life, tint] = RINGS[kind];
      const left = 1 - (now - born) / life;
      if (left <= 0) {
        this.#rings.delete(id);
        continue;
      }
      this.pen.globalAlpha = left;
      this.#ring(pos, reach * (1 - 0.8 * left * left), 0.1 + 0.4 * left, tint);
    }
    this.pen.globalAlpha = 1;
  }

  #ring(centre, radius, width, tint) {
    Object.assign(this.pen, { strokeStyle: tint, lineWidth: width }).beginPath();
    this.pen.arc(...centre, radius, 0, TURN);
    this.pen.stroke();
  }
}
