// The table as it is read, under the controls for each column's use and type.
import { count, element, notes } from "./dom.js";

const COLUMNS_AT_FIRST = 60;
const USES = { input: "Input", ignore: "Leave out", target: "Predict" };
const TYPES = { number: "Number", category: "Category", date: "Date", text: "Text" };
const FOUND = { ...TYPES, boolean: "Yes or no", identifier: "Identifier" };
const ROLES = { groups: "Group", sample_weight: "Weight" };

// `form` is where the notes look for their remedies, so they are made once the grid is in it.
export function previewNotes({ columns, warnings }, ignored, form) {
  const problems = columns.filter(({ name, problem }) => problem && !ignored.has(name));
  return notes([...problems.map((column) => column.problem), ...warnings.map((each) => each.message)], form);
}

// `choose(name, {use} or {type})` hears each choice, and `showAll` a wish for the other columns.
export function previewGrid(state, targets, choose, showAll) {
  const { columns, n_rows } = state.preview;
  const isShown = ({ name, problem }, index) =>
    state.showsAll || index < COLUMNS_AT_FIRST || problem || targets.includes(name);
  const shown = columns.map((column, index) => ({ ...column, index })).filter(isShown);
  for (const column of shown) {
    const { name, type } = column;
    column.role = Object.keys(ROLES).find((option) => state.options[option] === name);
    column.use = targets.includes(name) ? "target" : state.ignored.has(name) || type === "identifier" ? "ignore" : "input";
  }
  const row = (tag, content) =>
    element("tr", {}, shown.map((column) => element(tag, { className: column.use }, content(column))));
  const grid = element(
    "table",
    { className: "grid" },
    element("thead", {}, row("th", ({ name }) => name), row("td", (column) => controls(column, state, choose))),
    element("tbody", {}, (columns[0]?.cells ?? []).map((_, at) => row("td", ({ cells }) => cell(cells[at])))),
  );
  const size = `${n_rows === null ? "A large table" : count(n_rows, "row")}, ${count(columns.length, "column")}`;
  const more = { type: "button", className: "link", id: "show-all", onclick: showAll };
  return [
    element("h2", {}, "The table as it is read"),
    element("p", { className: "hint" }, `${size}. Check that these first rows are right. `,
      shown.length < columns.length && element("button", more, "Show all the columns")),
    element("div", { className: "scroll", id: "grid" }, grid),
  ];
}

function cell(value) {
  if (value === null) return element("i", {}, "empty");
  return element("span", { title: value }, String(typeof value === "number" ? Number(value.toPrecision(15)) : value));
}

function controls({ name, type, index, use, role }, state, choose) {
  const select = (key, option, label, choices, chosen) => {
    const options = Object.entries(choices).map(([value, text]) => new Option(text, value, false, value === chosen));
    const made = element("select", { id: `${key}-${index}`, ariaLabel: `${label} of ${name}` }, options);
    Object.assign(made.dataset, { option, column: name, label: `Column ${key}` });
    made.onchange = () => choose(name, { [key]: made.value });
    return made;
  };
  const given = state.types.get(name) ?? "";
  const found = given ? "As found" : (FOUND[type] ?? "Unreadable");
  // An identifier is left out until it is given a type, and a group or a weight is never an input.
  const uses = role ? { [use]: ROLES[role] } : type === "identifier" ? { [use]: USES[use] } : USES;
  const types = Object.entries(TYPES).filter(([value]) => given || value !== type || use === "target");
  return [
    select("use", "ignore features", "Use", uses, use),
    select("type", "types", "Type", { "": found, ...Object.fromEntries(types) }, given),
  ];
}
