// Scores a file as soon as it is dropped or chosen. Everything else works without scripts.
const form = document.getElementById("score");
const holdsFiles = (event) => event.dataTransfer.types.includes("Files");

form.elements.file.addEventListener("change", () => form.requestSubmit());
document.addEventListener("dragover", (event) => {
  if (!holdsFiles(event)) return;
  event.preventDefault();
  form.classList.add("dropping");
});
document.addEventListener("dragleave", () => form.classList.remove("dropping"));
document.addEventListener("drop", (event) => {
  if (!holdsFiles(event)) return;
  // Left alone, the browser would open the file, and so render the mail.
  event.preventDefault();
  form.classList.remove("dropping");
  form.elements.file.files = event.dataTransfer.files;
  form.requestSubmit();
});
