// The schema: each entry and field with its codec and its bytes, the values seen, and what a tighter codec would save.

import { $, count, fill, percent, rate, seconds } from "./common.js";

function cost(bits) {
  if (!bits) return "";
  return bits.max === bits.min ? count(bits.min) : `${count(bits.min)}${bits.max === null ? "+" : `–${count(bits.max)}`}`;
}

export function showSchema(stats, now) {
  const traffic = (bytesPerSecond, bits) => [[now ? rate(bytesPerSecond) : "–", "n"], [count(bits / 8), "n"]];
  const described = (name, kind, line) => [[name, kind], [line?.codec, "code dim"], [cost(line?.bits), "n"]];
  const blank = (cells) => Array(cells).fill([]);

  function seen(value, field) {
    if (!value) return blank(3);
    const number = (bound) => (Number.isInteger(bound) || bound === null ? bound : Number(bound.toPrecision(6)));
    const range = [`${value.is_length ? "length " : ""}${number(value.least)} to ${number(value.greatest)}`];
    if (!value.tighter) return [range, ...blank(2)];
    const { codec, bits, bits_now, bits_saved } = value.tighter;
    const saved = `${rate(bits_saved / 8 / (seconds(stats.elapsed) || 1))}, ${percent(bits_saved / (field.bits_sent || 1))}`;
    return [range, [codec, "code"], [`${Number(bits_now.toFixed(1))} → ${bits} bits: ${saved}`, "n good"]];
  }

  function fieldRows(entry, field) {
    const own = field.values.find((value) => value.path === field.path);
    const cells = [...described(field.path, "inner", field), ...traffic(now?.fields.get(field.path), field.bits_sent)];
    const inner = field.values.filter((value) => value !== own).map((value) => {
      const line = value.path === field.path ? undefined : entry.lines.find((line) => line.path === value.path);
      const name = value.path.slice(field.path.length + 1) || "each";
      return { cells: [...described(name, "deeper", line), ...blank(2), ...seen(value, field)] };
    });
    return [{ cells: [...cells, ...seen(own, field)] }, ...inner];
  }

  const rows = stats.entries.flatMap((entry) => {
    const fields = entry.sets.flatMap((set) => set.fields);
    const within = (line) => fields.some(({ path }) => line.path === path || line.path.startsWith(`${path}.`));
    const head = described(entry.name, "", entry.lines.find((line) => line.path === entry.name));
    const heard = [entry.bytes_received ? `${count(entry.bytes_received)} bytes received` : "", "dim"];
    const others = entry.lines.filter((line) => line.path !== entry.name && !within(line));
    return [
      { cells: [...head, ...traffic(now?.entries.get(entry.name), entry.bits_sent), heard, ...blank(2)], className: "entry" },
      ...fields.filter((field) => field.bits?.max !== 0).flatMap((field) => fieldRows(entry, field)),
      ...others.map((line) => ({ cells: [...described(line.path, "inner", line), ...blank(5)] })),
    ];
  });
  const framing = [["framing"], ["headers, acknowledgements and time", "dim"], [], ...traffic(now?.framing, stats.framing_bits)];
  fill($("schema"), [...rows, { cells: [...framing, ...blank(3)], className: "entry" }]);
}
