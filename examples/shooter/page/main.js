// The page around the game: joining, keys and mouse, chat and scores. Players' text only ever becomes `textContent`.

import init, { arena, play } from "./game.js";
import { colour, Painter } from "./painter.js";
import { element, isWay, pointOf, Shell, wayOf } from "./shell.js";

const RELOAD_MS = 220;
const NEWS_LINES = 5;
const SCORE_LINES = 6;

const [canvas, name, chat, line, news, feed, scores] =
  ["canvas", "#name", "#chat", "#line", "#news", "#feed", "#scores"].map(selector => document.querySelector(selector));

await init();
// The map and the latest scene are global, to be looked at from the console.
window.arena = arena();
const painter = new Painter(canvas, window.arena);
const shell = new Shell(ticket => play(page, name.value.trim() || name.placeholder, ticket));
const held = new Set();
let target, said, clicked = false, firing = false, firedAt = 0, standings;

/** What the game calls, in each frame. */
const page = {
  input() {
    const fire = (clicked || firing) && performance.now() - firedAt >= RELOAD_MS;
    if (fire) [clicked, firedAt] = [false, performance.now()];
    const input = [wayOf(held), target, fire, said];
    said = undefined;
    return input;
  },
  draw(scene) {
    window.scene = scene;
    if (scene.fighters.length) shell.begin();
    painter.paint(scene, performance.now());
    showScores(scene.fighters);
    shell.showFigures(scene);
  },
  tell(text) {
    // Kills come thick and fast, and would push the chat out of sight.
    const [list, textContent] = text.startsWith("* ") ? [feed, text.slice(2)] : [news, text];
    list.append(element("li", { textContent }));
    if (list.children.length > NEWS_LINES) list.firstChild.remove();
  },
  end: (reason, worthRetrying) => shell.end(reason, worthRetrying),
};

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

function release() {
  held.clear();
  firing = false;
}

function aim(event) {
  target = pointOf(event, canvas, window.arena.size);
}

addEventListener("keydown", event => {
  if (event.code == "Escape") line.blur();
  if (!shell.isPlaying || event.target == line || event.ctrlKey || event.metaKey) return;
  if (event.key == "Enter") line.focus();
  else if (event.code == "Space") firing = clicked = true;
  else if (isWay(event.code)) held.add(event.code);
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
  if (event.button == 0 && shell.isPlaying) firing = clicked = true;
};
chat.onsubmit = event => {
  event.preventDefault();
  [said, line.value] = [line.value, ""];
  line.blur();
};

painter.paint({ fighters: [], rifles: [], tracers: [] }, performance.now());
