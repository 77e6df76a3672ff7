// live.js keeps the page true. The server makes every page. This fetches it with the token, which a
// plain navigation cannot send, fetches it again every few seconds, and says so when that fails.

const refreshEvery = 2000;
const patience = 4000; // an answer that takes longer leaves the page out of date until it comes
const timeLimit = 20000; // longer than the service waits for the target
const noAnswer = "The service does not answer.";

const byId = (id) => document.getElementById(id);
const storedToken = () => sessionStorage.getItem("token");
const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

let shownAddress = storedToken() ? null : location.href; // the browser's own request had no token
let shownAt = new Date();
let pending = null; // aborts the update that is under way
let refreshTimer;

function send(url, { method = "GET", token = storedToken(), signal = AbortSignal.timeout(timeLimit) } = {}) {
  // A header is bytes, and the service compares them with the token's in UTF-8.
  const headers = token ? { Authorization: "Bearer " + String.fromCharCode(...new TextEncoder().encode(token)) } : {};
  return fetch(url, { method, headers, signal });
}

// fetchPage returns null unless the service itself answered: a proxy's error is a page too.
async function fetchPage(url, signal) {
  try {
    const response = await send(url, { signal });
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    return page.body.hasAttribute("data-dimload") ? { page, status: response.status } : null;
  } catch {
    return null;
  }
}

// update shows what the service now has at the page's address. It overtakes any earlier update.
async function update() {
  clearTimeout(refreshTimer);
  pending?.abort();
  const { signal } = (pending = new AbortController());
  const slow = setTimeout(() => signal.aborted || markOutOfDate(noAnswer), patience);
  const answer = await fetchPage(location.href, AbortSignal.any([signal, AbortSignal.timeout(timeLimit)]));
  clearTimeout(slow);
  if (signal.aborted) return;
  refreshTimer = setTimeout(refresh, refreshEvery);
  if (answer) accept(answer);
  else markOutOfDate(noAnswer);
}

// A page that is marked data-once shows the past, and is costly to make.
function refresh() {
  const isSettled = shownAddress === location.href && document.querySelector("[data-once]");
  if (!document.hidden && !isSettled) update();
}

function accept({ page, status }) {
  if (status === 401 && storedToken()) return lock();
  const isShown = shownAddress === location.href;
  if (status >= 500 && isShown && !byId("refusal")) return markOutOfDate(page.getElementById("reason").textContent);
  showRequests(page);
  for (const part of ["header", "main"]) {
    if (isShown) patch(document.querySelector(part), page.querySelector(part));
    else document.querySelector(part).replaceWith(page.querySelector(part));
  }
  document.title = page.title;
  document.body.classList.remove("stale");
  byId("stale").textContent = "";
  shownAddress = location.href;
  shownAt = new Date();
  if (!isShown && byId("locked")) ask();
  document.querySelectorAll("[data-src]:not([data-fetched])").forEach(fill);
}

function markOutOfDate(reason) {
  const isShown = shownAddress === location.href;
  if (!isShown) {
    document.querySelector("main").replaceChildren(); // it belongs to another address
    shownAddress = null;
  }
  const time = shownAt.toLocaleTimeString([], { timeZoneName: "short" });
  const age = isShown ? `This is how things stood at ${time}.` : "This page has not loaded.";
  const notice = `Out of date, and trying again. ${age} ${reason}`;
  if (byId("stale").textContent !== notice) byId("stale").textContent = notice;
  document.title = "Out of date · dimload";
  document.body.classList.add("stale");
}

// fill fetches a section that is too costly to make at each update. Its own page has it under the same id.
async function fill(section) {
  section.dataset.fetched = "";
  const answer = await fetchPage(section.dataset.src);
  if (!answer) return delete section.dataset.fetched; // the next update tries again
  const content = answer.page.getElementById(section.id);
  if (content) return section.replaceChildren(...content.childNodes);
  section.querySelector("small").textContent = answer.page.getElementById("reason").textContent;
  if (answer.status < 500) return;
  await pause(timeLimit);
  delete section.dataset.fetched;
}

async function go(url) {
  history.pushState(null, "", url);
  if (document.body.classList.contains("stale")) markOutOfDate(noAnswer);
  await update();
  scrollTo(0, 0);
}

// narrow shows the same page at another address, without taking the focus from the filter.
function narrow(url) {
  history.replaceState(null, "", url);
  shownAddress = location.href;
  update();
}

addEventListener("popstate", update);
document.addEventListener("visibilitychange", refresh);
