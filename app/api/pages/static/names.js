// The name that a fit is stored under, and what the registry holds under it already.
import { call, Refused } from "./api.js";

const LONGEST = 64;
const LONGEST_PART = 28; // Two parts and a number make a name.

// "House Prices" is stored as "house-prices".
export function nameFor(text, longest = LONGEST) {
  const plain = text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
  return plain.replace(/[^a-z0-9._-]+/g, " ").trim().replaceAll(" ", "-").replace(/^[._-]+/, "").slice(0, longest);
}

// `newest` is the record of the name's newest version. It `clashes` if it predicts something else.
export async function lookUp(name, targets) {
  try {
    const newest = await call("GET", `models/${name}`);
    return { name, newest, clashes: JSON.stringify(newest.targets) !== JSON.stringify(targets) };
  } catch (error) {
    if (!(error instanceof Refused) || error.status === 401) throw error;
    return { name, newest: null, clashes: error.status !== 404 };
  }
}

// From the file's name, with the target's added where that would clash.
export async function suggest(file, targets) {
  const stem = nameFor(file.name.split(".")[0], LONGEST_PART) || "model";
  const longer = [stem, nameFor(targets.join(" "), LONGEST_PART)].filter(Boolean).join("-");
  for (const name of [stem, longer, `${longer}-2`, `${longer}-3`]) {
    const found = await lookUp(name, targets);
    if (!found.clashes) return found;
  }
  return lookUp(`${longer}-${Date.now() % 1e6}`, targets);
}

export function meaningOf({ name, newest, clashes }) {
  if (!newest) return clashes ? `The model ${name} exists, but cannot be read.` : `Stored as a new model, ${name}.`;
  if (!clashes) return `Stored as a new version of ${name}.`;
  return `The model ${name} predicts ${newest.targets.join(", ")}. Whoever asks for it would get this one instead.`;
}
