// The page around the game: joining, keys and mouse.

import init, { arena, play } from "./game.js";
import { Painter } from "./painter.js";
import { isWay, pointOf, Shell, wayOf } from "./shell.js";

const NEWS_MS = 2000;

const [canvas, news] = ["canvas", "#news"].map(selector => document.querySelector(selector));

await init();
// The pitch and the latest scene are global, to be looked at from the console.
window.arena = arena();
const painter = new Painter(canvas, window.arena);
const shell = new Shell(ticket => play(page, ticket));
const held = new Set();
let target, tapped = false, firing = false, changeSeat = false;

/** What the game calls, in each frame. */
const page = {
  input() {
    const [right, throttle] = wayOf(held);
    const input = [throttle, 0 - right, target, tapped || firing, changeSeat];
    tapped = changeSeat = false;
    return input;
  },
  draw(scene) {
    window.scene = scene;
    if (scene.cars.length) shell.begin();
    painter.paint(scene, performance.now());
    shell.showFigures(scene, `${scene.replays} replays`);
  },
  tell(text) {
    news.textContent = text;
    news.animate({ opacity: [1, 1, 0] }, { duration: NEWS_MS, fill: "forwards" });
  },
  end: (reason, worthRetrying) => shell.end(reason, worthRetrying),
};

function aim(event) {
  const { size } = window.arena;
  target = pointOf(event, canvas, size).map((along, axis) => along - size[axis] / 2);
}

addEventListener("keydown", event => {
  if (!shell.isPlaying || event.ctrlKey || event.metaKey) return;
  if (event.code == "Space") firing = tapped = true;
  else if (event.code == "KeyE") changeSeat ||= !event.repeat;
  else if (isWay(event.code)) held.add(event.code);
  else return;
  event.preventDefault();
});
addEventListener("keyup", event => (event.code == "Space" ? (firing = false) : held.delete(event.code)));
addEventListener("pointermove", aim);
addEventListener("pointerup", () => (firing = false));
// A key that is let go while the page has no focus is never reported.
addEventListener("blur", () => {
  held.clear();
  firing = false;
});
canvas.onpointerdown = event => {
  aim(event);
  if (event.button == 0 && shell.isPlaying) firing = tapped = true;
};

painter.paintPitch([0, 0]);
