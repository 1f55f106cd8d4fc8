// A fit as a job: starting one, following it, and the list of those that are running.
import { call, Cancelled, pause, Unreachable } from "./api.js";
import { $, refresh } from "./dom.js";

const POLL_MILLISECONDS = 200;
const RETRY_MILLISECONDS = 1000;
const STALL_MILLISECONDS = 500;
const UPLOAD_ATTEMPTS = 5;
const STEPS_TO_SPARE = 4; // of an upload's progress, which is reported a little late

const isOver = (job) => job.status !== "queued" && job.status !== "running";

// Once the whole file may have arrived, only its job can be cancelled. So `signal` breaks off an
// upload that has far to go, and is otherwise left to `follow`.
export async function start(file, options, task, signal) {
  const key = crypto.getRandomValues(new Uint32Array(4)).join("-"); // so that a retry adds no second fit
  const upload = new AbortController();
  let sent = 0;
  let hasFarToGo = false;
  let mayHaveArrived = false; // in an earlier attempt
  const abortIfSafe = () => signal.aborted && hasFarToGo && !mayHaveArrived && upload.abort();
  const onUpload = (share) => {
    hasFarToGo = share + STEPS_TO_SPARE * Math.abs(share - sent) < 1;
    sent = share;
    if (!signal.aborted) task.uploading("reading the table")(share);
    abortIfSafe();
  };
  if (signal.aborted) throw new Cancelled();
  signal.addEventListener("abort", () => {
    task.show("cancelling");
    setTimeout(abortIfSafe, STALL_MILLISECONDS); // An upload that has stalled reports no more progress.
  });
  const headers = { Prefer: "respond-async", "Idempotency-Key": key };
  for (let attempt = 1; ; attempt++) {
    try {
      return await call("POST", "fit", { file, options, headers, signal: upload.signal, onUpload });
    } catch (error) {
      if (!(error instanceof Unreachable) || attempt === UPLOAD_ATTEMPTS) throw error;
      mayHaveArrived ||= sent > 0 && !hasFarToGo;
      task.show("reconnecting");
      await pause(RETRY_MILLISECONDS);
    }
  }
}

// Resolves to the new model's ref. The job goes on without the page, so no outage ends this.
export async function follow(id, task, signal) {
  let job = { status: "queued" };
  while (!isOver(job)) {
    try {
      job = await call(signal.aborted ? "DELETE" : "GET", `jobs/${encodeURIComponent(id)}`);
      task.show(signal.aborted ? "cancelling" : job.stage, job.progress);
      if (!isOver(job)) await pause(POLL_MILLISECONDS);
    } catch (error) {
      if (!(error instanceof Unreachable)) throw error;
      task.show("reconnecting");
      await pause(RETRY_MILLISECONDS);
    }
  }
  if (job.status === "failed") throw new Error(job.error.detail);
  if (job.status === "succeeded" && !signal.aborted) return job.model;
  if (job.model) await call("DELETE", `models/${job.model}`); // It finished as it was cancelled.
  throw new Cancelled();
}

// Keeps the list up to date for as long as it holds a fit.
export async function watchRunning() {
  const list = $("running");
  const rows = () => [...list.querySelectorAll("[data-job]")];
  const update = async (row, method) => {
    const job = await call(method, `jobs/${row.dataset.job}`);
    row.querySelector(".stage").textContent = job.stage;
    row.querySelector("progress").value = job.progress;
    if (isOver(job)) await refresh("running", "library");
  };
  list.addEventListener("click", ({ target }) => {
    if (!target.matches("button")) return;
    const row = target.closest("[data-job]");
    update(row, "DELETE").catch((error) => (row.querySelector(".stage").textContent = error.message));
  });
  while (rows().length) {
    await pause(RETRY_MILLISECONDS);
    await Promise.allSettled(rows().map((row) => update(row, "GET")));
  }
}
