// The server makes every page. This fetches them with the token, which a plain
// navigation cannot send, and keeps the parts marked data-live up to date.
"use strict";

const refreshEvery = 2000;
const byId = (id) => document.getElementById(id);
let visits = 0; // an answer that a later visit has overtaken is dropped
let afterUnlock = null;
let noticeTimer;

function send(url, method = "GET", token = sessionStorage.getItem("token")) {
  return fetch(url, { method, headers: token ? { Authorization: "Bearer " + token } : {} });
}

function notify(text) {
  byId("notice").textContent = text;
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => (byId("notice").textContent = ""), 2 * refreshEvery);
}

async function fetchPage() {
  const visit = ++visits;
  try {
    const response = await send(location.href);
    if (response.status === 401 && sessionStorage.getItem("token")) {
      sessionStorage.removeItem("token");
      location.reload();
      return null;
    }
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    return visit === visits ? page : null;
  } catch {
    notify("The service does not answer.");
    return null;
  }
}

function adopt(page) {
  document.title = page.title;
  for (const part of ["header", "main"]) document.querySelector(part).replaceWith(page.querySelector(part));
  if (byId("locked")) ask();
}

let showing = 0;
async function show() {
  showing++;
  const page = await fetchPage();
  showing--;
  if (page) adopt(page);
}

async function refresh() {
  if (showing || document.hidden || !document.querySelector("[data-live]") || !getSelection().isCollapsed) return;
  const page = await fetchPage();
  if (!page) return;
  for (const old of document.querySelectorAll("[data-live]")) {
    const fresh = page.getElementById(old.id);
    if (fresh) patch(old, fresh);
    else notify("The target cannot be read. This page is out of date.");
  }
}

// patch changes only what differs, so that focus, scrolling and tooltips survive.
function patch(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  const children = [...fresh.childNodes];
  if (!old.cloneNode().isEqualNode(fresh.cloneNode()) || old.childNodes.length !== children.length) old.replaceWith(fresh);
  else [...old.childNodes].forEach((child, i) => patch(child, children[i]));
}

async function go(url) {
  history.pushState(null, "", url);
  await show();
  scrollTo(0, 0);
}

function ask(then = null) {
  afterUnlock = then;
  byId("wrong").hidden = true;
  if (!byId("ask").open) byId("ask").showModal();
}

async function unlock() {
  const token = byId("token").value.trim();
  const accepted = await send("/api/jobs", "GET", token).then((response) => response.ok, () => false);
  byId("wrong").hidden = accepted;
  if (!accepted) return;
  sessionStorage.setItem("token", token);
  byId("token").value = "";
  byId("ask").close();
  await show();
  afterUnlock?.();
}

async function run(url) {
  if (!sessionStorage.getItem("token")) return ask(() => run(url));
  try {
    const answer = await (await send(url, "POST")).json();
    notify(answer.error ?? `A run of ${answer.dimension} was requested.`);
  } catch {
    notify("The service does not answer.");
  }
  refresh();
}

document.addEventListener("click", (event) => {
  const target = event.target.closest("a, button");
  if (!target) return;
  if (target.href && !(event.ctrlKey || event.metaKey || event.shiftKey || event.altKey)) {
    event.preventDefault();
    go(target.href);
  } else if (target.dataset.run) run(target.dataset.run);
  else if (target.id === "unlock") ask();
  else if (target.id === "cancel") byId("ask").close();
  else if (target.id === "lock") {
    sessionStorage.removeItem("token");
    location.reload();
  }
});

document.addEventListener("submit", (event) => {
  event.preventDefault();
  if (event.target.id === "token-form") unlock();
  else go(event.target.action + "?" + new URLSearchParams(new FormData(event.target)));
});

addEventListener("popstate", show);

(async () => {
  if (sessionStorage.getItem("token")) await show();
  else if (byId("locked")) ask();
  for (;;) {
    await new Promise((resolve) => setTimeout(resolve, refreshEvery));
    await refresh();
  }
})();
