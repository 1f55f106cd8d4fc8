// What a form is doing and how that ended, as the `status` macro shows it.
import { Cancelled, FileChanged } from "./api.js";
import { replace, showValue, valueOf, worded } from "./dom.js";

export class Task {
  #running = null;

  constructor(form) {
    this.form = form;
    const part = (name) => form.querySelector(`.${name}`);
    [this.working, this.stage, this.problem, this.submit] = ["working", "stage", "problem", "submit"].map(part);
    this.bar = form.querySelector("progress");
    this.cancel = part("cancel");
    this.cancel.addEventListener("click", () => this.stop());
  }

  stop() {
    this.#running?.abort();
  }

  show(stage, share) {
    const words = stage[0].toUpperCase() + stage.slice(1);
    if (this.stage.textContent !== words) this.stage.textContent = words;
    if (share > 0) this.bar.value = share;
    else this.bar.removeAttribute("value");
  }

  // An `onUpload` for the API.
  uploading = (then) => (share) => (share < 1 ? this.show("uploading", share) : this.show(then));

  tell(message) {
    replace(this.problem, message ? worded(message, this.form) : []);
    this.problem.hidden = !message;
  }

  // Runs `work(signal)` in place of any that is under way.
  // Work that the user asked for takes the focus along: to Cancel, and then to what went wrong.
  async run(work, { isAskedFor = true } = {}) {
    this.stop();
    const running = (this.#running = new AbortController());
    this.show("working");
    this.working.hidden = false;
    if (isAskedFor) {
      this.tell(null);
      this.cancel.focus({ preventScroll: true });
    }
    const error = await work(running.signal).then(() => null, (thrown) => thrown);
    if (running !== this.#running) return;
    this.#running = null;
    this.tell(error?.message);
    if (this.working.contains(document.activeElement)) {
      (error && !(error instanceof Cancelled) ? this.problem : this.submit).focus();
    }
    this.working.hidden = true;
    if (error instanceof FileChanged) {
      this.form.elements.file.value = ""; // Or choosing the same file would be no change.
      this.form.elements.file.focus();
      this.form.dispatchEvent(new Event("filechanged"));
    }
  }
}

// A form that sends a table somewhere. `answer(upload)` resolves to what is shown below it.
export function onTable(form, answer) {
  const task = new Task(form);
  const result = form.querySelector(".result");
  const reading = [...form.querySelectorAll(".reading [name]")];
  form.addEventListener("input", () => {
    task.stop(); // Its answer would be to another question.
    replace(result);
  });
  form.elements.file.addEventListener("change", () => {
    for (const control of reading) showValue(control, ""); // They were meant for the last file.
    task.tell(null);
  });
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    replace(result);
    task.run(async (signal) => {
      const options = Object.fromEntries(reading.filter(valueOf).map((each) => [each.name, valueOf(each)]));
      const file = form.elements.file.files[0];
      replace(result, await answer({ file, options, signal, onUpload: task.uploading("working") }));
      result.focus();
    });
  });
}
