// The upload form: asks the service for a file's columns, fits it as a job, and opens the report.
const $ = (id) => document.getElementById(id);
const form = $("fit");
const { file, target, method, name, delimiter, encoding, sheet } = form.elements;
const readingOptions = [...form.querySelectorAll("[data-reading]")];
const POLL_MILLISECONDS = 200;
// With any proxy's prefix, and without a password that the address may hold.
const root = location.origin + location.pathname.replace(/\/$/, "");

let cancel = () => {};

function showProgress(stage, share) {
  $("stage").textContent = stage[0].toUpperCase() + stage.slice(1);
  if (share > 0) $("progress").value = share;
  else $("progress").removeAttribute("value");
}

// XMLHttpRequest, because fetch cannot report an upload's progress.
function send(method, path, body = null) {
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    request.open(method, root + path);
    request.responseType = "json";
    if (body) {
      request.setRequestHeader("Prefer", "respond-async");
      request.upload.onprogress = ({ loaded, total }) => showProgress("uploading", loaded / total);
      request.upload.onload = () => showProgress("reading the table");
      cancel = () => request.abort();
    }
    request.onload = () => {
      if (request.status < 300) resolve(request.response);
      else reject(new Error(request.response?.detail ?? `The service answered ${request.status}.`));
    };
    request.onerror = () => reject(new Error("The service cannot be reached."));
    request.onabort = () => reject(new Error("Cancelled."));
    request.send(body);
  });
}

function formOf(inputs) {
  const data = new FormData();
  for (const input of inputs) if (input.value) data.append(input.name, input.value);
  data.append("file", file.files[0]);
  return data;
}

function showProblem(error) {
  $("problem").textContent = error.message;
  $("problem").hidden = false;
}

async function whileBusy(work) {
  $("inputs").disabled = $("problem").hidden = true;
  $("working").hidden = false;
  showProgress("uploading");
  await work().catch(showProblem);
  $("inputs").disabled = false;
  $("working").hidden = true;
}

async function offerColumns() {
  target.disabled = true;
  target.replaceChildren(new Option("Choose a table first", ""));
  if (!file.files.length) return;
  const { columns } = await send("POST", "/columns", formOf(readingOptions));
  const label = (column) => column.name + (column.type ? ` (${column.type})` : "");
  target.replaceChildren(...columns.map((column) => new Option(label(column), column.name)));
  target.selectedIndex = columns.length - 1;
  target.disabled = false;
}

async function fit() {
  let job = await send("POST", "/fit", formOf([target, method, name, ...readingOptions]));
  cancel = () => send("DELETE", `/jobs/${job.id}`).catch(showProblem);
  while (job.status === "queued" || job.status === "running") {
    showProgress(job.stage || job.status, job.progress);
    await new Promise((wake) => setTimeout(wake, POLL_MILLISECONDS));
    job = await send("GET", `/jobs/${job.id}`);
  }
  if (job.status === "cancelled") throw new Error("Cancelled. Nothing was stored.");
  if (job.status === "failed") throw new Error(job.error.detail);
  location.assign(`${root}/models/${job.model}/report`);
}

// "Sales 2024.csv.gz" suggests the model name "sales-2024".
function suggestName() {
  const stem = file.files[0]?.name.split(".")[0] ?? "";
  const words = stem.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase().match(/[a-z0-9]+/g);
  name.defaultValue = (words ?? []).join("-").slice(0, 64);
}

file.addEventListener("change", suggestName);
// These decide which columns there are.
for (const input of [file, delimiter, encoding, sheet]) {
  input.addEventListener("change", () => whileBusy(offerColumns));
}
$("cancel").addEventListener("click", () => cancel());
form.addEventListener("submit", (event) => {
  event.preventDefault();
  whileBusy(target.disabled ? offerColumns : fit);
});
