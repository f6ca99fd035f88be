// Pages work without this script. It adds the reader's time zone and keeps live pages up to date.
"use strict";

const EVERY_MS = 5000;
const main = () => document.querySelector("main");
let updatedAt = Date.now();

// Replacing the page under someone who is typing, choosing or selecting would lose their work.
function isInUse() {
  return main().querySelector("details[open], input:focus, a:focus-visible") || !getSelection().isCollapsed;
}

async function update() {
  let reason = "This page pauses while you work in it.";
  try {
    const reply = await fetch(location.origin + location.pathname + location.search, {
      signal: AbortSignal.timeout(2 * EVERY_MS),
    });
    if (!reply.ok) throw new Error(reply.statusText);
    const fresh = new DOMParser().parseFromString(await reply.text(), "text/html");
    if (!isInUse()) {
      replaceMain(fresh.querySelector("main"));
      document.title = fresh.title;
      updatedAt = Date.now();
    }
    if (Date.now() - updatedAt < 6 * EVERY_MS) reason = null;
  } catch {
    reason = "The dashboard does not answer.";
  }
  const banner = document.getElementById("stale");
  banner.hidden = !reason;
  banner.textContent = reason ? `${reason} What you see is from ${new Date(updatedAt).toLocaleTimeString()}.` : "";
}

function replaceMain(fresh) {
  const scrolled = [...document.querySelectorAll(".scroll")].map((box) => box.scrollLeft);
  main().replaceWith(fresh);
  document.querySelectorAll(".scroll").forEach((box, at) => (box.scrollLeft = scrolled[at] ?? 0));
}

async function keepUpToDate() {
  while ("live" in main().dataset) {
    await new Promise((resolve) => setTimeout(resolve, EVERY_MS));
    await update();
  }
}

function showFocusOfGraph() {
  const box = document.getElementById("diagram");
  const focus = box?.querySelector("[aria-current]")?.getBoundingClientRect();
  if (!focus) return;
  const frame = box.getBoundingClientRect();
  box.scrollBy(focus.x - frame.x - frame.width / 4, focus.y - frame.y - frame.height / 2);
}

function closeMenus(except) {
  document.querySelectorAll("details.menu[open]").forEach((menu) => (menu.open = menu.contains(except)));
}

addEventListener("click", (event) => closeMenus(event.target));
addEventListener("keydown", (event) => event.key === "Escape" && closeMenus(null));

const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
const isZoneNew = !document.cookie.split("; ").includes(`aspire_zone=${zone}`);
document.cookie = `aspire_zone=${zone}; path=/; max-age=31536000; samesite=lax`;
showFocusOfGraph();
if (isZoneNew && main().dataset.zone !== zone && "reloadable" in main().dataset) update().then(showFocusOfGraph);
keepUpToDate();
