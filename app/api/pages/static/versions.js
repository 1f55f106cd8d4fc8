// A name's versions: promoting and deleting them, comparing them, and checking new rows for drift.
import { call, root } from "./api.js";
import { $, count, element, notes, number, percent, refresh, table } from "./dom.js";
import { nameFor } from "./names.js";
import { onTable, Task } from "./task.js";

const { name } = $("versions").dataset;
const dialog = $("confirm");
const task = new Task($("change"));
const { alias } = $("change").elements;

// By a button's `data-action`: what to ask, what to call the answer, and what to do then.
const ACTIONS = {
  promote: ({ version }) => ({
    question: `Promote version ${version}?`,
    meaning: `Whoever asks for ${name} under this alias gets version ${version} at once.`,
    answer: "Promote",
    asksAlias: true,
    carryOut: async () => {
      const chosen = nameFor(alias.value);
      if (!chosen) throw new Error("An alias needs a letter from a to z, or a digit.");
      const { previous } = await call("PUT", `models/${name}/aliases/${chosen}`, { options: { version: Number(version) } });
      return `${name}@${chosen} is now version ${version}.${previous ? ` It was version ${previous}.` : ""}`;
    },
  }),
  unalias: ({ alias: removed }) => ({
    question: `Remove the alias ${removed}?`,
    meaning: `Whoever asks for ${name}@${removed} will get an error. The version stays.`,
    answer: "Remove",
    carryOut: () => call("DELETE", `models/${name}/aliases/${removed}`).then(() => `Removed the alias ${removed}.`),
  }),
  delete: ({ version, held }) => ({
    question: `Delete version ${version}?`,
    meaning: "This cannot be undone.",
    answer: "Delete",
    carryOut: async () => {
      if (held) throw new Error(`The alias ${held} points at it. Promote another version, or remove the alias, first.`);
      await call("DELETE", `models/${name}:${version}`);
      return `Deleted version ${version}.`;
    },
  }),
};
let pending;

$("versions").addEventListener("click", ({ target }) => {
  const button = target.closest("[data-action]");
  if (!button) return;
  pending = ACTIONS[button.dataset.action](button.dataset);
  $("question").textContent = pending.question;
  $("meaning").textContent = pending.meaning;
  task.submit.textContent = pending.answer;
  task.tell(null);
  alias.closest(".field").hidden = !pending.asksAlias;
  dialog.showModal();
});
$("keep").addEventListener("click", () => dialog.close());
$("change").addEventListener("submit", (event) => {
  event.preventDefault();
  task.run(async () => {
    const outcome = await pending.carryOut();
    dialog.close();
    $("outcome").textContent = outcome;
    // Without its last version, the name has no page.
    await refresh("versions", "compared", "drifting").catch(() => location.assign(root));
  });
});

const VERDICTS = { better: "Better", worse: "Worse", unclear: "No clear difference" };
const versionOf = (ref) => `Version ${ref.split(":")[1]}`;
const graded = (grade, text) => element("strong", { className: grade }, text);

onTable($("compare"), async (upload) => {
  const models = [...$("compared").querySelectorAll(":checked")].map((box) => box.value).reverse();
  if (!models.length) throw new Error("Tick the versions to compare.");
  const reply = await call("POST", "evaluate", { ...upload, options: { ...upload.options, models } });
  const [first] = reply.results;
  const targets = Object.keys(first.metrics.by_target ?? {});
  const figures = reply.loss === "log_loss"
    ? { "Wrong class": (metrics) => percent(metrics.error_rate), "Log loss": (metrics) => number(metrics.log_loss, 3) }
    : targets.length
      ? Object.fromEntries(targets.map((target) => [`Mean error of ${target}`, (metrics) => number(metrics.by_target[target].mae)]))
      : { "Mean error": (metrics) => number(metrics.mae), "Root mean square error": (metrics) => number(metrics.rmse) };
  const ifRivals = (part) => (models.length > 1 ? [part] : []);
  const rows = reply.results.map(({ model, metrics, verdict }) => [
    versionOf(model),
    ...ifRivals(verdict ? graded({ better: "good", worse: "poor" }[verdict] ?? "unknown", VERDICTS[verdict]) : ""),
    ...Object.values(figures).map((figure) => figure(metrics)),
  ]);
  const messages = [reply, ...reply.results].flatMap(({ warnings }) => warnings.map((each) => each.message));
  return [
    element("p", {}, `Scored on ${count(reply.n_samples, "row")}.`, ifRivals(" Better and worse are said with 95% confidence.")),
    table(["Model", ...ifRivals(`Against ${versionOf(first.model).toLowerCase()}`), ...Object.keys(figures)], rows),
    notes(messages, $("compare")),
  ];
});

onTable($("drift"), async (upload) => {
  const reply = await call("POST", `models/${$("drift").elements.version.value}/drift`, upload);
  const state = (drifted) => (drifted ? graded("poor", "Drifted") : "Steady");
  const shift = (psi) => (psi === null ? "" : psi.toFixed(2));
  const columns = reply.columns.toSorted((a, b) => b.drifted - a.drifted || b.psi - a.psi);
  const rows = columns.map((each) => [each.name, state(each.drifted), shift(each.psi), percent(each.outside), percent(each.missing)]);
  rows.unshift([element("i", {}, "The predictions"), state(reply.predictions.drifted), shift(reply.predictions.psi), "", ""]);
  const finding = reply.drifted
    ? graded("poor", "These rows are unlike the training rows.")
    : graded("good", "These rows show no drift from the training rows.");
  return [
    element("p", {}, finding, ` Judged on ${count(reply.n_samples, "row")}.`),
    table(["Column", "State", "Shift (PSI)", "Out of range", "Empty"], rows),
    notes(reply.warnings.map((each) => each.message), $("drift")),
  ];
});
