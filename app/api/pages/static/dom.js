// Building and refreshing parts of a page. Text only ever becomes text nodes.
import { root, send } from "./api.js";

export const $ = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.flat().filter((child) => child !== null && child !== false));
  return made;
}

export const valueOf = (control) => (control.type === "checkbox" ? control.checked : control.value);

export function showValue(control, value) {
  if (control.type === "checkbox") control.checked = Boolean(value);
  else if (control.value !== value) control.value = value;
}

// The first cell of each row heads it.
export function table(headings, rows) {
  const head = element("tr", {}, headings.map((text) => element("th", { scope: "col" }, text)));
  const line = ([first, ...others]) =>
    element("tr", {}, element("th", { scope: "row" }, first), others.map((cell) => element("td", {}, cell)));
  const whole = element("table", { className: "list" }, element("thead", {}, head), element("tbody", {}, rows.map(line)));
  return element("div", { className: "scroll" }, whole);
}

// As the `bar` macro draws it: from `start` to `end`, both between 0 and 1.
export function bar(start, end) {
  const [svg, rect] = ["svg", "rect"].map((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag));
  rect.setAttribute("x", `${100 * Math.min(start, end)}%`);
  rect.setAttribute("width", `${100 * Math.abs(end - start)}%`);
  rect.classList.toggle("down", end < start);
  svg.ariaHidden = "true";
  svg.append(rect);
  return svg;
}

export function number(value, digits = 4) {
  const size = Math.abs(value);
  if (size >= 1e15 || (size > 0 && size < 1e-5)) return value.toPrecision(digits);
  return value.toLocaleString("en-US", size >= 10 ** digits ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: digits });
}

// Writes a figure, and those that go with it, to the decimals that its `spread` gives a meaning to.
export function numbersLike(figure, spread) {
  const size = Math.max(Math.abs(figure), spread);
  if (size >= 1e15 || size < 1e-5) return number;
  const decimals = Math.max(Math.ceil(-Math.log10(Math.max(spread / 100, size / 1e6))), 0);
  return new Intl.NumberFormat("en-US", { minimumFractionDigits: decimals, maximumFractionDigits: decimals, signDisplay: "negative" }).format;
}

// What is nearly none or nearly all is not rounded to a certainty. See also render.py.
export function percent(share) {
  const margin = Math.min(share, 1 - share);
  if (margin > 1e-9 && margin < 0.0005) return share < 0.5 ? "<0.1%" : ">99.9%";
  return `${(100 * share).toFixed(1)}%`;
}

export const count = (n, noun) => `${n.toLocaleString("en-US")} ${noun}${n === 1 ? "" : "s"}`;

// A user's quoted value, which may hold anything, or else a word in backticks. See also controls.py.
const MARKED = /(?<!\w)(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")|`([^`]+)`/g;

// A message of the API. Each option that it names becomes a button that leads to its control in `form`.
export function worded(message, form) {
  const pieces = [];
  let end = 0;
  for (const { 0: whole, 1: word, index } of message.matchAll(MARKED)) {
    if (!word) continue;
    pieces.push(message.slice(end, index), remedy(word, form, message));
    end = index + whole.length;
  }
  return [...pieces, message.slice(end)];
}

function remedy(option, form, message) {
  const controls = [...(form?.querySelectorAll(`[data-option~="${CSS.escape(option)}"]`) ?? [])];
  if (!controls.length) return element("code", {}, option);
  // Where each column has such a control, that of the column which the message names.
  const { id, dataset } = controls.find((each) => message.includes(`'${each.dataset.column}'`)) ?? controls[0];
  const reveal = () => {
    const folded = $(id).closest("details");
    if (folded) folded.open = true;
    $(id).scrollIntoView({ block: "center", inline: "center" });
    $(id).focus({ preventScroll: true });
  };
  return element("button", { type: "button", className: "link", onclick: reveal }, dataset.label);
}

export function notes(messages, form) {
  const items = [...new Set(messages)].map((message) => element("li", {}, worded(message, form)));
  return items.length > 0 && element("ul", { className: "notes" }, items);
}

// Replaces what `region` holds. The focus stays on the control of the same id, or else in the region.
export function replace(region, ...children) {
  const focused = region.contains(document.activeElement) && document.activeElement;
  region.replaceChildren(...children.flat().filter(Boolean));
  if (focused) ($(focused.id) ?? region).focus({ preventScroll: true });
}

// Has the server render these regions again.
export async function refresh(...ids) {
  const { response } = await send("GET", (location.origin + location.pathname + location.search).slice(root.length));
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
  for (const id of ids) replace($(id), ...fresh.getElementById(id).childNodes);
}

// A page that Back brings out of memory would show a form, and a registry, that are no longer so.
addEventListener("pageshow", ({ persisted }) => persisted && location.reload());
