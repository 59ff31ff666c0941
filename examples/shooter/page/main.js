// The page around the game: joining, keys and mouse, chat and scores. Players' text only ever becomes `textContent`.

import init, { arena, play } from "./game.js";
import { colour, Painter } from "./painter.js";

const WAYS = {
  KeyW: [0, 1], KeyA: [-1, 0], KeyS: [0, -1], KeyD: [1, 0],
  ArrowUp: [0, 1], ArrowLeft: [-1, 0], ArrowDown: [0, -1], ArrowRight: [1, 0],
};
const RELOAD_MS = 220;
const NEWS_LINES = 5;
const SCORE_LINES = 6;

const [canvas, join, name, status, chat, line, news, feed, scores, figures] =
  ["canvas", "#join", "#name", "#status", "#chat", "#line", "#news", "#feed", "#scores", "#figures"]
    .map(selector => document.querySelector(selector));
const element = (tag, properties) => Object.assign(document.createElement(tag), properties);

await init();
// The map and the latest scene are global, to be looked at from the console.
window.arena = arena();
const painter = new Painter(canvas, window.arena);
const held = new Set();
let target, said, clicked = false, firing = false, firedAt = 0, meter, standings;

/** What the game calls, in each frame. */
const page = {
  input() {
    const ways = [...held].map(code => WAYS[code]);
    const run = [0, 1].map(axis => Math.sign(ways.reduce((sum, way) => sum + way[axis], 0)));
    const fire = (clicked || firing) && performance.now() - firedAt >= RELOAD_MS;
    if (fire) [clicked, firedAt] = [false, performance.now()];
    const input = [run, target, fire, said];
    said = undefined;
    return input;
  },
  draw(scene) {
    window.scene = scene;
    if (scene.fighters.length) join.hidden = true;
    painter.paint(scene, performance.now());
    showScores(scene.fighters);
    showFigures(scene);
  },
  tell(text) {
    // Kills come thick and fast, and would push the chat out of sight.
    const [list, textContent] = text.startsWith("* ") ? [feed, text.slice(2)] : [news, text];
    list.append(element("li", { textContent }));
    if (list.children.length > NEWS_LINES) list.firstChild.remove();
  },
  end(reason, worthRetrying) {
    ask(reason[0].toUpperCase() + reason.slice(1) + ".");
    if (worthRetrying) enter();
  },
};

function ask(message) {
  [join.hidden, join.inert, status.textContent] = [false, false, message];
  name.focus();
}

/** A ticket after `#` in the address leads to any server. Otherwise the site has its own, which is always fresh. */
async function enter() {
  [join.inert, status.textContent, meter] = [true, "Connecting…", undefined];
  try {
    const ticket = location.hash.slice(1) || (await fetch("ticket").then(response => response.text(), () => {
      throw new Error("the server is not running");
    }));
    play(page, name.value.trim() || name.placeholder, ticket);
  } catch (error) {
    page.end(error.message, false);
  }
}

/** The page knows only of the fighters in sight, so it ranks those. */
function showScores(fighters) {
  const best = fighters.toSorted((a, b) => b.kills - a.kills || a.deaths - b.deaths || a.id - b.id);
  const ranked = best.map((fighter, index) => ({ ...fighter, rank: index + 1 }));
  const others = ranked.filter(fighter => !fighter.own).slice(0, SCORE_LINES - 1);
  const shown = ranked.filter(fighter => fighter.own || others.includes(fighter));
  const summary = shown.map(({ id, rank, kills, deaths }) => [id, rank, kills, deaths]).join();
  if (summary == standings) return;
  standings = summary;
  scores.replaceChildren(...shown.map(fighter => {
    const row = element("li", { className: fighter.own ? "own" : "" });
    row.append(
      element("span", { textContent: `${fighter.rank}. ${fighter.name}`, style: `color: ${colour(fighter)}` }),
      element("span", { textContent: `kills ${fighter.kills} · deaths ${fighter.deaths}` }),
    );
    return row;
  }));
}

function showFigures({ ping, received }) {
  const now = performance.now();
  meter ??= { now, received };
  if (now - meter.now < 1000) return;
  figures.value = `${ping} ms · ${((received - meter.received) / (now - meter.now)).toFixed(1)} kB/s`;
  meter = { now, received };
}

function release() {
  held.clear();
  firing = false;
}

function aim(event) {
  const [box, [width, height]] = [canvas.getBoundingClientRect(), window.arena.size];
  target = [(event.clientX - box.left) / box.width * width, (box.bottom - event.clientY) / box.height * height];
}

addEventListener("keydown", event => {
  if (event.code == "Escape") line.blur();
  if (!join.hidden || event.target == line || event.ctrlKey || event.metaKey) return;
  if (event.key == "Enter") line.focus();
  else if (event.code == "Space") firing = clicked = true;
  else if (event.code in WAYS) held.add(event.code);
  else return;
  event.preventDefault();
});
addEventListener("keyup", event => (event.code == "Space" ? (firing = false) : held.delete(event.code)));
addEventListener("pointermove", aim);
addEventListener("pointerup", () => (firing = false));
// A key that is let go while the page has no focus is never reported.
addEventListener("blur", release);
line.onfocus = release;
canvas.onpointerdown = event => {
  aim(event);
  if (event.button == 0 && join.hidden) firing = clicked = true;
};
join.onsubmit = event => {
  event.preventDefault();
  enter();
};
chat.onsubmit = event => {
  event.preventDefault();
  [said, line.value] = [line.value, ""];
  line.blur();
};

painter.paint({ fighters: [], rifles: [], tracers: [] }, performance.now());
ask("");
