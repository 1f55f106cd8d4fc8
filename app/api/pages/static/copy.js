// Browsers offer the clipboard only on HTTPS and localhost; elsewhere a click selects the line.
const button = document.getElementById("copy");
button.hidden = !navigator.clipboard;
button.addEventListener("click", async () => {
  await navigator.clipboard.writeText(document.getElementById("curl").textContent);
  button.textContent = "Copied";
});
