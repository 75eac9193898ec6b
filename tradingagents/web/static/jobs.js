// Follows the events of the page's unfinished job. The server renders every state, so an event only prompts a fetch.

const EVENT_KINDS = ["message", "status", "progress", "role_started", "role_finished", "ticker_failed"];
const FINISHED_STATUSES = ["succeeded", "failed", "cancelled"];
const REFRESH_DELAY_MS = 250;
const RECONNECT_DELAY_MS = 3000;

const jobElement = document.querySelector("[data-job-id]");
const connectionNotice = document.getElementById("connection-notice") ?? {};
// The markup that the server sent for each element, which an opened <details> no longer has.
const sourceMarkup = new WeakMap();
let lastEventId = Number(jobElement?.dataset.lastEventId ?? 0);
let isStale = false;
let isRefreshing = false;
let eventSource;

function recordMarkup(root) {
  for (const element of root.querySelectorAll("[data-live] > *")) sourceMarkup.set(element, element.outerHTML);
}

// Unchanged elements stay in place, with their focus, selection and scroll position.
function updateChildren(current, next) {
  const nextChildren = [...next.children];
  for (const [index, nextChild] of nextChildren.entries()) {
    const child = current.children[index];
    if (!child) current.append(nextChild);
    else if ("live" in child.dataset && "live" in nextChild.dataset) updateChildren(child, nextChild);
    else if (sourceMarkup.get(child) !== sourceMarkup.get(nextChild)) child.replaceWith(nextChild);
  }
  while (current.children.length > nextChildren.length) current.lastElementChild.remove();
}

async function refreshJob() {
  isStale = true;
  if (isRefreshing) return;
  isRefreshing = true;
  try {
    while (isStale) {
      isStale = false;
      const response = await fetch(location.pathname);
      // Only the body is parsed, since the head has a style element.
      const html = await response.text();
      const next = new DOMParser().parseFromString(html.slice(html.indexOf("<body>")), "text/html").getElementById("job");
      if (!next?.dataset.jobId) return reloadPage();
      recordMarkup(next);
      updateChildren(jobElement, next);
      await new Promise((resolve) => setTimeout(resolve, REFRESH_DELAY_MS));
    }
  } catch {
    // The event stream fails too, and refreshes when it reconnects.
  } finally {
    isRefreshing = false;
  }
}

function reloadPage() {
  eventSource.close();
  // After a rejected form, a reload would submit it again.
  if (performance.getEntriesByType("navigation")[0].responseStatus !== 400) location.reload();
  else jobElement.textContent = "The job has finished.";
}

function handleEvent({ data }) {
  const event = JSON.parse(data);
  if (FINISHED_STATUSES.includes(event.status)) return reloadPage();
  if (event.event_id <= lastEventId) return;
  lastEventId = event.event_id;
  if ("live" in jobElement.dataset) refreshJob();
}

function openEventStream() {
  eventSource?.close();
  // A browser allows six connections to a host, so a hidden tab holds none.
  if (document.hidden) return;
  eventSource = new EventSource(`/api/jobs/${jobElement.dataset.jobId}/events`);
  for (const kind of EVENT_KINDS) eventSource.addEventListener(kind, handleEvent);
  eventSource.onopen = () => {
    if (connectionNotice.hidden === false) refreshJob();
    connectionNotice.hidden = true;
  };
  eventSource.onerror = () => {
    connectionNotice.hidden = false;
    // The server answered with an error, such as an expired session, which the page then shows.
    if (eventSource.readyState === EventSource.CLOSED) setTimeout(reloadPage, RECONNECT_DELAY_MS);
  };
}

if (jobElement) {
  recordMarkup(jobElement);
  openEventStream();
  document.addEventListener("visibilitychange", openEventStream);
}
