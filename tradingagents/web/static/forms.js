// Confirmation, a busy state that blocks a second submission, drafts that survive a reload, and local times.

const getDraftKey = (field) => `draft:${location.pathname}:${field.name}`;

function clearBusyState() {
  for (const button of document.querySelectorAll(".button[aria-busy]")) button.removeAttribute("aria-busy");
}

document.addEventListener("submit", (event) => {
  const form = event.target;
  if (form.querySelector(".button[aria-busy]") || (form.dataset.confirm && !confirm(form.dataset.confirm))) {
    event.preventDefault();
    return;
  }
  for (const field of form.querySelectorAll("[data-draft]")) sessionStorage.removeItem(getDraftKey(field));
  event.submitter?.setAttribute("aria-busy", "true");
  // A download or a stopped navigation leaves this page in place.
  setTimeout(clearBusyState, 15_000);
});
addEventListener("pageshow", clearBusyState);

for (const field of document.querySelectorAll("[data-draft]")) {
  field.value ||= sessionStorage.getItem(getDraftKey(field)) ?? "";
  field.addEventListener("input", () => sessionStorage.setItem(getDraftKey(field), field.value));
}

for (const time of document.querySelectorAll("time[data-local]")) {
  time.textContent = new Date(time.dateTime).toLocaleString("en", { dateStyle: "medium", timeStyle: "short" });
}
