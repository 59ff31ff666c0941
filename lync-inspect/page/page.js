// Asks for the server's counts once a second, and turns their differences into rates.

import { chosen, refreshClient, showClients } from "./client.js";
import { $, ask, count, percent, rate, seconds, sum, time } from "./common.js";
import { Plot, WINDOW } from "./plot.js";
import { showSchema } from "./schema.js";

const MAX_SERIES = 7;
// One second has too few datagrams to give a steady share, so loss is taken over this many readings.
const LOSS_READINGS = 5;
const bytes = { format: rate, least: 100 };
const plots = {
  entries: new Plot($("by-entry"), { ...bytes, stacked: true }),
  fields: new Plot($("by-field"), { ...bytes, stacked: true }),
  clients: new Plot($("by-client"), bytes),
  budget: new Plot($("budget"), { format: percent, least: 0.1 }),
  waiting: new Plot($("waiting"), { format: time, least: 0.1 }),
  roundTrip: new Plot($("round-trip"), { format: time, least: 0.01 }),
  loss: new Plot($("loss"), { format: percent, least: 0.1 }),
};
let [latest, history, paused] = [undefined, [], false];

const fieldsOf = (stats) => stats.entries.flatMap((entry) => entry.sets).flatMap((set) => set.fields);

// The rates between two readings.
function sample(before, after) {
  const perSecond = (later, earlier) => (later - earlier) / (seconds(after.elapsed) - seconds(before.elapsed));
  const rates = (later, earlier, name) =>
    new Map(later.map((one, at) => [one[name], perSecond(one.bits_sent, earlier[at].bits_sent) / 8]));
  const known = new Map(before.clients.map((client) => [client.client, client]));
  const clients = after.clients.map((client) => {
    const earlier = known.get(client.client);
    const grown = (name) => client[name] - (earlier?.[name] ?? 0);
    const longest = seconds(client.longest_wait);
    const past = history.slice(1 - LOSS_READINGS).flatMap((one) => one.clients.get(client.client) ?? []);
    const lately = (name) => grown(name) + sum(past.map((figures) => figures[name]));
    const figures = {
      sent: perSecond(grown("bytes_sent"), 0),
      entries: client.entry_bits.map((bits, at) => perSecond(bits, earlier?.entry_bits[at] ?? 0) / 8),
      budget: grown("budget_bytes") / (Math.max(1, grown("flushes")) * after.budget),
      // A wait that began and ended between two readings shows if it was the longest yet.
      waiting: longest > (earlier ? seconds(earlier.longest_wait) : 0) ? longest : seconds(client.waiting),
      roundTrip: seconds(client.round_trip),
      datagrams_lost: grown("datagrams_lost"),
      datagrams_sent: grown("datagrams_sent"),
      loss: Math.min(1, lately("datagrams_lost") / Math.max(1, lately("datagrams_sent"))),
    };
    return [client.client, figures];
  });
  return {
    time: seconds(after.elapsed),
    sent: perSecond(after.bytes_sent, before.bytes_sent),
    received: perSecond(after.bytes_received, before.bytes_received),
    framing: perSecond(after.framing_bits, before.framing_bits) / 8,
    entries: rates(after.entries, before.entries, "name"),
    fields: rates(fieldsOf(after), fieldsOf(before), "path"),
    clients: new Map(clients),
  };
}

const series = (name, value, grey) => ({ name, values: history.map(value), grey });

// The `most` largest of the series that had any bytes, the largest first.
function largest(all, most) {
  const sizes = all.map((one) => [one, sum(one.values.map((value) => value ?? 0))]).filter(([, size]) => size > 0);
  return sizes.sort((a, b) => b[1] - a[1]).slice(0, most).map(([one]) => one);
}

// The largest parts, and what they leave of the whole.
function stack(kind, whole, rest) {
  const all = [...history.at(-1)[kind].keys()].map((name) => series(name, (one) => one[kind].get(name)));
  const kept = largest(all, MAX_SERIES);
  const left = (one, at) => Math.max(0, whole(one) - sum(kept.map(({ values }) => values[at])));
  return [...kept, series(largest(all, Infinity).length > kept.length ? `others, ${rest}` : rest, left, true)];
}

function showPlots() {
  const [times, now] = [history.map((one) => one.time), history.at(-1)];
  plots.entries.show(times, stack("entries", (one) => one.sent, "framing"));
  plots.fields.show(times, stack("fields", (one) => one.sent - one.framing, "ids, messages"));
  const client = (id, figure) => series(`client ${id}`, (one) => one.clients.get(id)?.[figure]);
  const others = [...now.clients.keys()].filter((id) => id !== chosen).map((id) => client(id, "sent"));
  const first = now.clients.has(chosen) ? [client(chosen, "sent")] : [];
  plots.clients.show(times, [...first, ...largest(others, 6 - first.length)]);
  for (const figure of ["budget", "waiting", "roundTrip", "loss"]) {
    const all = (one) => [...one.clients.values()].map((figures) => figures[figure]);
    const worst = series("worst", (one) => all(one).reduce((a, b) => Math.max(a, b), 0));
    const mean = series("mean", (one) => sum(all(one)) / one.clients.size, true);
    plots[figure].show(times, [now.clients.has(chosen) ? client(chosen, figure) : worst, mean]);
  }
}

function show() {
  if (!latest) return;
  const now = history.at(-1);
  $("client-count").textContent = count(latest.clients.length);
  $("total-sent").textContent = count(latest.bytes_sent);
  $("total-received").textContent = count(latest.bytes_received);
  $("tick").textContent = count(latest.until);
  $("sending").textContent = now ? rate(now.sent) : "–";
  $("receiving").textContent = now ? rate(now.received) : "–";
  showClients(latest, now, show);
  showSchema(latest, now);
  if (now) showPlots();
}

async function poll() {
  const stats = await ask("stats");
  if (stats.since !== latest?.since) {
    history = [];
  } else if (seconds(stats.elapsed) > seconds(latest.elapsed)) {
    history = [...history, sample(latest, stats)].filter((one) => one.time >= seconds(stats.elapsed) - WINDOW);
  }
  latest = stats;
  show();
  await refreshClient();
}

$("find").oninput = show;
$("pause").onclick = () => {
  paused = !paused;
  $("pause").textContent = paused ? "Resume" : "Pause";
};
for (;;) {
  const trouble = paused ? "" : await poll().catch((error) => `No figures: ${error.message}`);
  Object.assign($("trouble"), { textContent: trouble ?? "", hidden: !trouble });
  await new Promise((resolve) => setTimeout(resolve, 1000));
}
