// The fit form. Every choice is in `state`: events change it, and `render` alone shows it.
import { call, root } from "./api.js";
import { $, replace, showValue, valueOf } from "./dom.js";
import { follow, start, watchRunning } from "./jobs.js";
import { lookUp, meaningOf, nameFor, suggest } from "./names.js";
import { previewGrid, previewNotes } from "./preview.js";
import { Task } from "./task.js";

const TYPING_MILLISECONDS = 400;
const PREDICTABLE = ["number", "category", "boolean"];

const form = $("fit");
const task = new Task(form);
const fields = form.elements;
const optionControls = [...form.querySelectorAll(".option [name]")];
const roleControls = [...form.querySelectorAll(".column select")];
const readingOptions = [...form.querySelectorAll(".reading [name]")].map((control) => control.name);
const query = new URLSearchParams(location.search);

// A choice belongs to the file that it was made for, so another file starts afresh.
const fresh = (file) => ({
  file,
  changedOnDisk: null, // the name of a file that must be chosen again, and then keeps its choices
  preview: null,
  showsAll: false,
  targets: query.has("target") ? query.getAll("target") : null, // null until chosen
  ignored: new Set(),
  types: new Map(),
  options: { method: "auto", ...Object.fromEntries(roleControls.map(({ name }) => [name, query.get(name) ?? ""])) },
  typedName: query.get("name"), // null while it is suggested
  stored: null, // what that name means in the registry
  acceptsClash: false,
  isFitting: false,
});
let state = fresh(null);
let typing;

function update(changes) {
  state = { ...state, ...changes };
  render(changes);
}

const columnNames = () => state.preview?.columns.map((column) => column.name) ?? [];

// A chosen target stays chosen, even while the table is misread and lacks it.
function targets() {
  const columns = state.preview?.columns ?? [];
  const last = columns.findLast((column) => PREDICTABLE.includes(column.type)) ?? columns.at(-1);
  return state.targets ?? (last ? [last.name] : []);
}

function render(changes) {
  $("inputs").disabled = task.submit.hidden = state.isFitting;
  $("choices").hidden = !state.file && !state.changedOnDisk;
  if (["preview", "targets", "options"].some((key) => key in changes)) {
    offerColumns(fields.target, targets()[0], targets().length ? null : "No columns yet");
    for (const select of roleControls) offerColumns(select, state.options[select.name], "None");
  }
  for (const control of optionControls) showValue(control, state.options[control.name] ?? "");
  // A suggestion that arrives once the field has the focus would run into what is typed next.
  if (!state.stored || document.activeElement !== fields.name) showValue(fields.name, state.typedName ?? state.stored?.name ?? "");
  showValue(fields.accepts, state.acceptsClash);
  $("fit-name-hint").textContent = state.stored ? meaningOf(state.stored) : "";
  $("clash").hidden = !state.stored?.clashes;
  if (["preview", "showsAll", "targets", "ignored", "types", "options"].some((key) => key in changes)) renderPreview();
}

function offerColumns(select, chosen, none) {
  const options = columnNames().map((name) => new Option(name, name));
  if (chosen && !columnNames().includes(chosen)) options.unshift(new Option(`${chosen} (not in the table)`, chosen));
  select.replaceChildren(...(none ? [new Option(none, "")] : []), ...options);
  select.value = chosen ?? "";
}

function renderPreview() {
  const scrolled = $("grid")?.scrollLeft;
  replace($("preview"), state.preview ? previewGrid(state, targets(), chooseForColumn, () => update({ showsAll: true })) : []);
  replace($("preview-notes"), state.preview && previewNotes(state.preview, state.ignored, form));
  $("grid")?.scrollTo(scrolled ?? 0, 0);
}

function chooseForColumn(name, { use, type }) {
  if (use) {
    const others = (names) => [...names].filter((each) => each !== name);
    const plus = (wanted) => (use === wanted ? [name] : []);
    update({ targets: [...others(targets()), ...plus("target")], ignored: new Set([...others(state.ignored), ...plus("ignore")]) });
    return checkNameQuietly();
  }
  const types = new Map(state.types).set(name, type);
  if (!type) types.delete(name);
  update({ types });
  readAgain();
}

const given = (names) => Object.fromEntries(Object.entries(state.options).filter(([name, value]) => value && names.includes(name)));

async function read(signal) {
  clearTimeout(typing);
  if (!state.file) return;
  const options = { ...given(readingOptions), types: Object.fromEntries(state.types) };
  const reading = JSON.stringify(options);
  if (state.preview?.reading !== reading) {
    try {
      const onUpload = task.uploading("reading the table");
      update({ preview: { ...(await call("POST", "preview", { file: state.file, options, signal, onUpload })), reading } });
    } catch (error) {
      if (!signal.aborted) update({ preview: null }); // It is not how the table is read now.
      throw error;
    }
  }
  await checkName();
}

const readAgain = () => task.run(read, { isAskedFor: false });

async function checkName() {
  const asked = () => JSON.stringify([state.file?.name, state.typedName, targets()]);
  const question = asked();
  const name = nameFor(state.typedName ?? "");
  const stored = state.file && await (name ? lookUp(name, targets()) : suggest(state.file, targets()));
  if (question === asked()) update({ stored, acceptsClash: state.acceptsClash && stored?.name === state.stored?.name });
}

// A failure can wait to be told: the name is checked again before each fit.
const checkNameQuietly = () => checkName().catch(() => update({ stored: null }));

function fitOptions() {
  const isThere = (name) => columnNames().includes(name);
  const options = {
    ...given(optionControls.map((control) => control.name)),
    name: state.stored.name,
    target: targets(),
    ignore: [...state.ignored].filter(isThere),
    types: Object.fromEntries([...state.types].filter(([name]) => isThere(name))),
  };
  // Names match whatever their outer spaces, and with one "[2024]" is not taken for a list.
  for (const { name } of roleControls) {
    if (/^[[{]/.test(options[name])) options[name] = ` ${options[name]}`;
  }
  return options;
}

async function fit(signal) {
  await read(signal);
  if (!targets().length) throw new Error("Choose a `target`.");
  if (state.typedName && !nameFor(state.typedName)) throw new Error("A `name` needs a letter from a to z, or a digit.");
  if (state.stored.clashes && !state.acceptsClash) {
    throw new Error(`${meaningOf(state.stored)} Choose another \`name\`, or tick the box below it.`);
  }
  await openWhenDone((await start(state.file, fitOptions(), task, signal)).id, signal);
}

// The address holds the job meanwhile, so that a reload goes on following it.
async function openWhenDone(id, signal) {
  const remember = (search) => history.replaceState(null, "", `?${search}`.replace(/^\?$/, "./"));
  history.scrollRestoration = "manual"; // A reload has a shorter form, and would scroll past its progress.
  query.delete("job");
  remember(new URLSearchParams([...query, ["job", id]]));
  const model = await follow(id, task, signal).finally(() => remember(query));
  location.assign(`${root}models/${model}/report`);
}

function whileFitting(work) {
  task.run((signal) => {
    update({ isFitting: true });
    return work(signal).finally(() => update({ isFitting: false }));
  });
}

function readAfterTyping() {
  clearTimeout(typing);
  typing = setTimeout(readAgain, TYPING_MILLISECONDS);
}

function takeFile() {
  const file = fields.file.files[0] ?? null;
  update(file?.name === state.changedOnDisk ? { file, changedOnDisk: null } : fresh(file));
  task.tell(null);
  readAgain();
}

fields.file.addEventListener("change", takeFile);
// Chromium says this, and not "change", when the same file is chosen again, perhaps after an edit.
fields.file.addEventListener("cancel", () => {
  if (!state.file || fields.file.files[0] === state.file) return;
  update({ file: fields.file.files[0], preview: null });
  readAgain();
});
form.addEventListener("filechanged", () => update({ file: null, preview: null, changedOnDisk: state.file.name }));
fields.target.addEventListener("change", () => {
  update({ targets: [fields.target.value], ignored: new Set([...state.ignored].filter((name) => name !== fields.target.value)) });
  checkNameQuietly();
});
fields.name.addEventListener("input", () => {
  update({ typedName: fields.name.value, stored: null });
  readAfterTyping();
});
fields.name.addEventListener("blur", () => update({}));
fields.accepts.addEventListener("change", () => update({ acceptsClash: fields.accepts.checked }));
for (const control of optionControls) {
  control.addEventListener("input", () => {
    update({ options: { ...state.options, [control.name]: valueOf(control) } });
    if (readingOptions.includes(control.name)) readAfterTyping();
  });
}
form.addEventListener("submit", (event) => {
  event.preventDefault();
  whileFitting(fit);
});

takeFile(); // One may have been chosen while this script was on its way.
watchRunning();
if (query.has("job")) whileFitting((signal) => openWhenDone(query.get("job"), signal));
