// The table of clients, and all about the chosen one: its link, its records, and why it sees a record or does not.

import { $, ask, count, fill, percent, rate, seconds, time } from "./common.js";

const MAX_ROWS = 100;
const WARN_AT = { budget: 0.9, waiting: 0.1, roundTrip: 0.2, loss: 0.02 };

export let chosen;
let [sets, from, next, asked, round] = [[], "", null, undefined, 0];

export function showClients(stats, now, redraw) {
  const name = ({ client, player }) => (player === null ? `${client}` : `${client}, player ${player}`);
  const found = stats.clients.filter((client) => `${name(client)} ${client.address ?? ""}`.includes($("find").value.trim()));
  const sent = ({ client }) => (client === chosen ? Number.MAX_VALUE : (now?.clients.get(client)?.sent ?? 0));
  const shown = found.toSorted((a, b) => sent(b) - sent(a)).slice(0, MAX_ROWS).sort((a, b) => a.client - b.client);
  const row = (client) => {
    const figures = now?.clients.get(client.client);
    const cell = (figure, format) => [figures ? format(figures[figure]) : "–", figures?.[figure] >= WARN_AT[figure] ? "n warn" : "n"];
    const title = client.impairment ? [`${name(client)} (impaired)`, "warn"] : [name(client)];
    const health = [cell("budget", percent), cell("waiting", time), cell("roundTrip", time), cell("loss", percent)];
    return {
      cells: [title, cell("sent", rate), [count(client.bytes_sent), "n"], ...health],
      className: client.client === chosen ? "chosen" : "",
      pick() {
        [chosen, from] = [client.client, ""];
        showLink(client.impairment);
        redraw();
        refreshClient();
      },
    };
  };
  fill($("clients"), shown.map(row));
  $("clients-note").textContent =
    found.length > shown.length ? `The ${shown.length} busiest of ${count(found.length)}.` : found.length ? "" : "No clients.";

  if (sets.length === 0) {
    sets = stats.entries.flatMap((entry) => entry.sets);
    $("set").replaceChildren(...sets.map((set) => new Option(set.name)));
    $("ask").hidden = sets.length === 0;
  }
  const client = stats.clients.find((client) => client.client === chosen);
  [$("client").hidden, $("choose").hidden] = [!client, Boolean(client)];
  if (client) {
    $("chosen").textContent = `Client ${name(client)}${client.address ? `, at ${client.address}` : ""}`;
    const rates = (now?.clients.get(chosen)?.entries ?? []).map((bytes, at) => [stats.entries[at].name, bytes]);
    const spending = rates.filter(([, bytes]) => bytes > 0).map(([entry, bytes]) => `${entry} ${rate(bytes)}`);
    const peaks = [`peak budget ${percent(client.peak_budget_bytes / stats.budget)}`, `longest wait ${time(seconds(client.longest_wait))}`];
    $("spending").textContent = [...spending, ...peaks].join(" · ");
  } else if (chosen !== undefined) {
    $("chosen").textContent = `Client ${chosen} has left`;
  }
}

function showLink(link) {
  const values = link ? [2000 * seconds(link.latency), 1000 * seconds(link.jitter), 100 * link.loss] : [];
  $("impair").querySelectorAll("input").forEach((input, at) => (input.value = Number(values[at]?.toFixed(3)) || ""));
  $("impair-error").textContent = "";
}

export async function refreshClient() {
  if ($("client").hidden || sets.length === 0) return;
  const [set, mine] = [sets[$("set").selectedIndex], ++round];
  const about = { client: chosen, set: set.name };
  const [holdings, sight] = await Promise.all([
    ask("holdings", { ...about, from }).catch((error) => ({ error: error.message, records: [], next: null })),
    asked === undefined ? undefined : ask("sight", { ...about, id: asked }).catch((error) => ({ why: error.message })),
  ]);
  // A later choice has overtaken this one.
  if (mine !== round) return;

  const coming = holdings.coming ? `, ${count(holdings.coming)} to come` : "";
  $("held").textContent = holdings.error ?? `holds ${count(holdings.held)} of ${count(holdings.in_set)}${coming}`;
  next = holdings.next;
  [$("first").disabled, $("next").disabled] = [from === "", next === null];
  Object.assign($("why"), { hidden: !sight, textContent: sight ? `Id ${asked}: ${sight.why}` : "" });

  const names = set.fields.map((field) => [field.path.slice(set.name.length + 1)]);
  fill($("record-head"), [{ cells: [["id"], ["state"], ...names] }], "th");
  const listed = !sight?.record || holdings.records.some((record) => record.id === sight.record.id);
  const row = ({ id, possession, fields }) => ({
    cells: [[id], [possession, possession === "current" ? "dim" : "warn"], ...fields.map((text) => [text])],
    className: id === sight?.record?.id ? "chosen" : "",
    pick() {
      $("record").value = asked = id;
      refreshClient();
    },
  });
  fill($("records"), [...(listed ? [] : [sight.record]), ...holdings.records].map(row));
}

async function impair(event) {
  event.preventDefault();
  const query = { client: chosen, ...Object.fromEntries(new FormData($("impair"))) };
  $("impair-error").textContent = await ask("impair", query, "POST").then(() => "", (error) => error.message);
}

const then = (change) => (event) => {
  event.preventDefault();
  change();
  refreshClient();
};
$("impair").onsubmit = impair;
$("restore").onclick = (event) => {
  showLink(null);
  impair(event);
};
$("ask").onsubmit = then(() => (asked = $("record").value));
$("set").onchange = then(() => ([from, asked] = ["", undefined]));
$("first").onclick = then(() => (from = ""));
$("next").onclick = then(() => (from = next ?? from));
