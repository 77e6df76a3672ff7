// actions.js has what a visitor can do: unlock, lock, start a run, search and follow links.

const pollEvery = 500;
const noteLasts = 8000;

let afterUnlock = null;
// requests has, by a button's address, the note beside it and whether its run has yet to end.
const requests = new Map();

function ask(then = null) {
  afterUnlock = then;
  byId("wrong").textContent = "";
  if (!byId("ask").open) byId("ask").showModal();
}

// faultOf returns why a token cannot be used, or "".
async function faultOf(token) {
  const response = await send("/api/jobs", { token, signal: AbortSignal.timeout(2 * patience) }).catch(() => null);
  if (response?.ok) return "";
  return response?.headers.get("WWW-Authenticate")?.includes("dimload") ? "That is not the token." : noAnswer;
}

async function unlock() {
  const token = byId("token").value.trim();
  byId("wrong").textContent = "";
  const fault = await faultOf(token);
  if (!byId("ask").open) return; // cancelled meanwhile
  byId("wrong").textContent = fault;
  if (fault) return;
  sessionStorage.setItem("token", token);
  byId("ask").close();
  afterUnlock?.();
  await update();
}

function lock() {
  sessionStorage.removeItem("token");
  location.reload();
}

// showRequests writes into a page what this tab knows of the runs that it asked for.
function showRequests(page) {
  for (const button of page.querySelectorAll("[data-run]")) {
    const request = requests.get(button.dataset.run);
    if (!request) continue;
    button.ariaDisabled = request.busy;
    button.nextElementSibling.textContent = request.note;
  }
}

function report(url, note, busy) {
  const request = { note, busy };
  requests.set(url, request);
  showRequests(document);
  update();
  if (!busy) setTimeout(() => requests.get(url) === request && requests.delete(url), noteLasts);
}

async function run(url) {
  if (!storedToken()) return ask(() => run(url));
  if (requests.get(url)?.busy) return;
  report(url, "Requested", true);
  report(url, await runToItsEnd(url).catch(() => `${noAnswer} The run may not have started.`), false);
}

async function runToItsEnd(url) {
  let answer = await (await send(url, { method: "POST" })).json();
  while (answer.status === "queued" || answer.status === "running") {
    await pause(pollEvery);
    answer = await (await send(answer.poll)).json();
  }
  if (answer.error) return answer.error;
  const [result] = answer.runs;
  // A run that has no number was refused, or never reached the target.
  return result.run_id ? `Run ${result.run_id}: ${result.status}` : result.error;
}

const addressOf = (form) => form.action + "?" + new URLSearchParams(new FormData(form));

document.addEventListener("click", (event) => {
  const target = event.target.closest("a, button");
  const isRepeat = event.detail > 1; // the second click of a double click
  const wantsNewTab = event.ctrlKey || event.metaKey || event.shiftKey || event.altKey;
  if (!target) return;
  if (target.href && !wantsNewTab) {
    event.preventDefault();
    if (!isRepeat) go(target.href);
  } else if (target.dataset.run && !isRepeat) run(target.dataset.run);
  else if (target.id === "unlock") ask();
  else if (target.id === "cancel") byId("ask").close();
  else if (target.id === "lock") lock();
});

document.addEventListener("submit", (event) => {
  event.preventDefault();
  if (event.target.id === "token-form") unlock();
  else if (event.target.id !== "filter") go(addressOf(event.target));
});

document.addEventListener("input", (event) => {
  if (event.target.form?.id === "filter") narrow(addressOf(event.target.form));
});

byId("ask").addEventListener("close", () => byId("token-form").reset());

if (!storedToken() && byId("locked")) ask();
refresh();
