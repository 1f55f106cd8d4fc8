// The report's two controls: the threshold, and the button that copies the command.
import { $, percent } from "./dom.js";

const slider = $("threshold");
if (slider) {
  const { true_positives, false_positives, positives } = JSON.parse(slider.dataset.thresholds);
  const show = () => {
    const [hits, falseAlarms] = [true_positives, false_positives].map((shares) => shares[slider.value - 1]);
    const ratio = (part, whole) => (whole > 0 ? percent(part / whole) : "none");
    $("chosen").textContent = `${slider.value}%`;
    $("flagged").textContent = percent(hits + falseAlarms);
    $("precision").textContent = ratio(hits, hits + falseAlarms);
    $("recall").textContent = ratio(hits, positives);
    $("wrong").textContent = percent(Math.max(positives - hits, 0) + falseAlarms);
    $("use-threshold").search = `?threshold=${slider.value}`;
  };
  slider.addEventListener("input", show);
  show();
}

// Browsers offer the clipboard only on HTTPS and localhost; elsewhere a click selects the line.
const button = $("copy");
button.hidden = !navigator.clipboard;
button.addEventListener("click", async () => {
  await navigator.clipboard.writeText($("curl").textContent);
  button.textContent = "Copied";
});
