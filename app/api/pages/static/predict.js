// Predicting a file of rows, and one row with its reasons.
import { call, send } from "./api.js";
import { $, bar, count, element, notes, numbersLike, percent, replace } from "./dom.js";
import { onTable, Task } from "./task.js";

const INTERVAL = 0.9;
const REASONS_SHOWN = 10;
const CLASSES_SHOWN = 5;
const TYPING_MILLISECONDS = 300;
const BYTE_ORDER_MARK = "\ufeff"; // Without it, Excel does not take a CSV file for UTF-8.

const model = JSON.parse($("predict").dataset.model);

function asked() {
  const threshold = $("threshold")?.valueAsNumber / 100;
  return { model: model.ref, ...(model.hasIntervals && { interval: INTERVAL }), ...(threshold >= 0 && { threshold }) };
}

onTable($("rows"), async (upload) => {
  const { columns, n_rows } = await call("POST", "preview", upload);
  const names = columns.filter(({ cells, type }) => type || cells.some((cell) => cell !== null)).map(({ name }) => name);
  const clashing = names.filter((name) => model.replyColumns.includes(name));
  const keep = names.filter((name) => !clashing.includes(name));
  const options = { ...upload.options, ...asked(), unusual: true, keep };
  const reply = await send("POST", "predict", { ...upload, options, headers: { Accept: "text/csv" } });
  const link = element("a", {
    className: "button",
    href: URL.createObjectURL(new Blob([BYTE_ORDER_MARK, reply.response], { type: "text/csv" })),
    download: `${upload.file.name.split(".")[0]}-predictions.csv`,
  }, "Download the predictions");
  const messages = JSON.parse(reply.getResponseHeader("Ridged-Warnings")).map((each) => each.message);
  if (clashing.length) messages.push(`The predictions take the place of your own ${clashing.join(", ")}.`);
  const summary = `Predicted ${n_rows === null ? "every row" : count(n_rows, "row")}. The file has your columns, and then the predictions.`;
  return [element("p", {}, summary), link, notes(messages, $("rows"))];
});

function cellOf({ type, value, dataset }) {
  if (value === "") return null;
  return type === "number" ? Number(value) : dataset.type === "boolean" ? value === "true" : value;
}

function shown(cell) {
  if (typeof cell === "boolean") return cell ? "yes" : "no";
  return typeof cell === "number" ? String(Number(cell.toPrecision(7))) : (cell ?? "empty");
}

function reasons(contributions, format, start, row) {
  const ranked = Object.entries(contributions).sort(([, a], [, b]) => Math.abs(b) - Math.abs(a));
  const lines = ranked.slice(0, REASONS_SHOWN).map(([name, value]) => [name, shown(row[name]), value]);
  const rest = ranked.slice(REASONS_SHOWN);
  if (rest.length) lines.push([count(rest.length, "other column"), "", rest.reduce((sum, [, value]) => sum + value, 0)]);
  const values = lines.map((line) => line[2]);
  const [low, high] = [Math.min(0, ...values), Math.max(0, ...values)];
  const place = (value) => (value - low) / (high - low || 1);
  const sign = (value) => (format(Math.abs(value)) === format(0) ? "" : value < 0 ? "−" : "+");
  const line = ([name, cell, value]) =>
    barRow([name, " ", element("small", {}, cell)], bar(place(0), place(value)), sign(value) + format(Math.abs(value)));
  return [
    element("h4", {}, "Why"),
    element("p", { className: "hint" }, `The average prediction is ${start}. Each cell moves this one by:`),
    element("table", { className: "bars reasons" }, lines.map(line)),
  ];
}

const barRow = (heading, drawn, figure) =>
  element("tr", {}, element("th", { scope: "row" }, heading), element("td", {}, drawn), element("td", {}, figure));

const headline = (target, value) => [element("h3", {}, target), element("p", { className: "figure" }, value)];

function numbers(reply, row) {
  return model.targets.flatMap((target, position) => {
    const own = (value) => (Array.isArray(value) ? value[position] : value);
    const [prediction, lower, upper] = [reply.predictions, reply.lower, reply.upper].map((all) => all && own(all[0]));
    const contributions = Object.entries(reply.contributions?.[0] ?? {}).map(([name, value]) => [name, own(value)]);
    const number = numbersLike(prediction, upper - lower || Math.abs(prediction) / 10);
    return [
      ...headline(target, number(prediction)),
      reply.lower && element("p", {}, `Likely between ${number(lower)} and ${number(upper)}. For rows like the training rows, such a range holds ${100 * INTERVAL}% of true values.`),
      ...(reply.contributions ? reasons(Object.fromEntries(contributions), number, number(own(reply.base)), row) : []),
    ];
  });
}

function classes(reply, row) {
  const label = String(reply.predictions[0]);
  const chances = (reply.classes ?? []).map((name, position) => [String(name), reply.probabilities[0][position]]);
  const likeliest = chances.sort(([, a], [, b]) => b - a).slice(0, CLASSES_SHOWN);
  const points = (share) => `${(100 * share).toFixed(1)} points`;
  return [
    ...headline(model.targets[0], label),
    element("table", { className: "bars" }, likeliest.map(([name, chance]) => barRow(name, bar(0, chance), percent(chance)))),
    ...(reply.contributions ? reasons(reply.contributions[0], points, `${percent(reply.base[0])} for ${label}`, row) : []),
  ];
}

function offerOneRow(form) {
  const task = new Task(form);
  let typing;
  const predict = (isAskedFor) =>
    task.run(async (signal) => {
      clearTimeout(typing);
      $("answer").classList.add("stale");
      const inputs = [...form.querySelectorAll("[data-column]")];
      const unfinished = inputs.find((input) => !input.validity.valid);
      if (unfinished) throw new Error(`${unfinished.dataset.column}: ${unfinished.validationMessage}`);
      const row = Object.fromEntries(inputs.map((input) => [input.dataset.column, cellOf(input)]));
      const options = { ...asked(), X: [row], ...(model.canExplain && { explain: true }) };
      const reply = await call("POST", "predict", { options, signal });
      const messages = reply.warnings.map((each) => each.message);
      replace($("answer"), notes(messages, form), (model.isClassifier ? classes : numbers)(reply, row));
      $("answer").classList.remove("stale");
      if (isAskedFor) $("answer").focus();
    }, { isAskedFor });
  const afterTyping = () => {
    $("answer").classList.add("stale");
    clearTimeout(typing);
    typing = setTimeout(() => predict(false), TYPING_MILLISECONDS);
  };
  for (const source of [form, $("threshold")]) source?.addEventListener("input", afterTyping);
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    predict(true);
  });
  predict(false);
}

if ($("row")) offerOneRow($("row"));
// A file that was predicted under another threshold is no longer what the page says.
$("threshold")?.addEventListener("input", () => $("rows").dispatchEvent(new Event("input")));
