// Scales the expected cost by the number of tickers, and mirrors the form in the URL so that a reload keeps it.

const form = document.getElementById("analysis-form");
const output = document.getElementById("expected-cost");

function showExpectedCost() {
  if (!output) return;
  const tickerCount = new Set(form.elements.tickers.value.toUpperCase().match(/[^\s,;]+/g)).size || 1;
  const { calls, cost } = form.querySelector("[name=depth]:checked").dataset;
  const total = cost * tickerCount;
  const price = cost === "" ? "This model's price is unknown" : `About $${total.toFixed(total < 0.1 ? 3 : 2)}`;
  output.value = `${price}: ${calls * tickerCount} model calls for ${tickerCount} ${tickerCount > 1 ? "tickers" : "ticker"}`;
}

function saveFormInUrl() {
  const fields = [...new FormData(form)].filter(([name, value]) => value && name !== "csrf_token");
  history.replaceState(null, "", `?${new URLSearchParams(fields)}`);
}

form.addEventListener("input", showExpectedCost);
form.addEventListener("input", saveFormInUrl);
form.querySelector("[aria-invalid]")?.focus();
showExpectedCost();
