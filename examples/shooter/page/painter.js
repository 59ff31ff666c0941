// Draws scenes on the canvas, in the map's own units. The map's y points up, so each point is flipped.

import { Easel } from "./shell.js";

const TURN = 2 * Math.PI;
const SPARK_MS = 450;
const RIFLE = "#fbbf24";
const HUES = [345, 38, 265, 205, 95, 15, 305, 55];

export const colour = ({ id, own }) => (own ? "#5eead4" : `hsl(${HUES[id % HUES.length]} 90% 68%)`);

export class Painter extends Easel {
  /** Each fighter's health in the last scene, by id. */
  #healths = new Map();
  #sparks = [];
  #hurtAt = -Infinity;

  constructor(canvas, arena) {
    super(canvas, arena.size);
    this.arena = arena;
  }

  paint({ fighters, rifles, tracers }, now) {
    this.fit();
    this.#noticeWounds(fighters, now);
    const own = fighters.find(fighter => fighter.own);
    this.#map();
    if (own) this.#fog(own);
    rifles.forEach(rifle => this.#rifle(rifle));
    tracers.forEach(tracer => this.#tracer(...tracer));
    fighters.forEach(fighter => this.#fighter(fighter));
    this.#flyingSparks(now);
    this.#veil(own, now);
  }

  #flip([x, y]) {
    return [x, this.arena.size[1] - y];
  }

  #map() {
    const { pen, arena: { size: [width, height], walls } } = this;
    this.box(0, 0, width, height, "#0f1626");
    for (let x = 4; x < width; x += 4) this.box(x, 0, 0.07, height, "#172036");
    for (let y = 4; y < height; y += 4) this.box(0, y, width, 0.07, "#172036");
    for (const [low, high] of walls) {
      const shape = [...this.#flip([low[0], high[1]]), high[0] - low[0], high[1] - low[1]];
      this.box(shape[0] + 0.4, shape[1] + 0.5, shape[2], shape[3], "#080c16");
      this.box(...shape, "#2b3856");
      [pen.strokeStyle, pen.lineWidth] = ["#4a5d8c", 0.12];
      pen.strokeRect(...shape);
    }
  }

  /** Darkens what is out of sight. It hides nothing, since the server does not send what is there. */
  #fog({ pos }) {
    const { pen, arena: { size, sight } } = this;
    pen.fillStyle = "rgb(3 5 10 / 0.6)";
    pen.beginPath();
    pen.rect(0, 0, ...size);
    pen.arc(...this.#flip(pos), sight, 0, TURN);
    pen.fill("evenodd");
  }

  #rifle(pos) {
    const [x, y] = this.#flip(pos);
    this.line([x - 1.1, y], [x + 1.1, y - 0.3], 0.45, RIFLE);
    this.line([x - 0.6, y], [x - 0.7, y + 0.6], 0.4, RIFLE);
  }

  #tracer(path, hit, strength) {
    const [[from, to], tint] = [path.map(end => this.#flip(end)), hit ? "#fb7185" : "#fde68a"];
    this.pen.globalAlpha = 0.25 * strength;
    this.line(from, to, 0.6, tint);
    this.pen.globalAlpha = Math.min(1, 2 * strength);
    this.line(from, to, 0.14, tint);
    this.disc(to, 0.3 + 0.5 * (1 - strength), tint);
    this.pen.globalAlpha = 1;
  }

  #fighter(fighter) {
    const { pen, arena: { radius, size } } = this;
    const [[x, y], tint] = [this.#flip(fighter.pos), colour(fighter)];
    const ahead = distance => [x + Math.cos(fighter.aim) * distance, y - Math.sin(fighter.aim) * distance];
    if (fighter.health) {
      pen.globalAlpha = 0.16;
      this.disc([x, y], radius * 1.55, tint);
      if (fighter.own) this.line(ahead(radius * 2.2), ahead(radius * 7), 0.12, tint);
      pen.globalAlpha = 1;
      this.line([x, y], ahead(radius * (fighter.rifle ? 2.4 : 1.7)), 0.55, fighter.rifle ? RIFLE : "#e5eaf3");
      this.disc([x, y], radius, tint);
      this.disc([x, y], radius * 0.42, "#0f1626");
      this.box(x - 1.6, y + radius + 0.9, 3.2, 0.35, "#27324b");
      this.box(x - 1.6, y + radius + 0.9, 3.2 * fighter.health, 0.35, fighter.health > 0.3 ? "#86efac" : "#fb7185");
      for (let round = 0; round < fighter.ammo; round++) this.box(x - 1.55 + 0.4 * round, y + radius + 1.45, 0.28, 0.45, "#fde68a");
    } else {
      pen.globalAlpha = 0.45;
      for (const side of [-0.7, 0.7]) this.line([x - 0.7, y - side], [x + 0.7, y + side], 0.35, tint);
    }
    const above = y - radius - 1.1;
    this.text(fighter.name, [Math.min(Math.max(x, 4), size[0] - 4), above > 1.2 ? above : y + radius + 2.6], 1.05, tint);
    pen.globalAlpha = 1;
  }

  #noticeWounds(fighters, now) {
    for (const fighter of fighters.filter(({ id, health }) => health < this.#healths.get(id))) {
      if (fighter.own) this.#hurtAt = now;
      for (let count = fighter.health ? 8 : 36; count > 0; count--) {
        const [angle, reach] = [Math.random() * TURN, 2 + Math.random() * (fighter.health ? 2 : 6)];
        this.#sparks.push({ from: this.#flip(fighter.pos), angle, reach, born: now, tint: colour(fighter) });
      }
    }
    this.#healths = new Map(fighters.map(({ id, health }) => [id, health]));
  }

  #flyingSparks(now) {
    this.#sparks = this.#sparks.filter(spark => now - spark.born < SPARK_MS);
    for (const { from: [x, y], angle, reach, born, tint } of this.#sparks) {
      const left = 1 - (now - born) / SPARK_MS;
      const flown = reach * (1 - left * left);
      this.disc([x + Math.cos(angle) * flown, y + Math.sin(angle) * flown], 0.3 * left, tint);
    }
  }

  #veil(own, now) {
    const [[width, height], hurt] = [this.arena.size, 1 - (now - this.#hurtAt) / 250];
    if (hurt > 0) this.box(0, 0, width, height, `rgb(244 63 94 / ${0.14 * hurt})`);
    if (own?.health !== 0) return;
    this.box(0, 0, width, height, "rgb(9 13 22 / 0.5)");
    this.text("You are down. Back in a moment…", [width / 2, height / 3], 2.2, "#e5eaf3");
  }
}
