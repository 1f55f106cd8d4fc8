// Fits examples/houses.csv and prices one house, with Node.js 26 or newer.
// Run it from the repository's root: node examples/client.mjs
import { readFile } from "node:fs/promises";

const url = process.env.RIDGED_URL ?? "http://localhost:8000";
const key = process.env.RIDGED_API_KEY;

async function post(route, contentType, body) {
  const headers = { "Content-Type": contentType };
  if (key) headers.Authorization = `Bearer ${key}`;
  const response = await fetch(url + route, { method: "POST", headers, body });
  const reply = await response.json();
  if (!response.ok) throw new Error(reply.detail);
  return reply;
}

const table = await readFile("examples/houses.csv");
const { model, validation } = await post("/fit?target=price&name=houses", "text/csv", table);
console.log(`${model} is typically off by ${Math.round(validation.by_target.price.median_error)}`);

const house = {
  neighbourhood: "Riverside",
  area_m2: 120,
  bedrooms: 3,
  year_built: 1998,
  distance_km: 4.5,
  condition: "good",
  garage: "yes",
};
const request = JSON.stringify({ model, X: [house], interval: 0.9 });
console.log(JSON.stringify(await post("/predict", "application/json", request)));
