// Picks the page for the URL's fragment: #/SECTION[/ID][?QUERY].

import { get } from "./api.js";
import { fill, h } from "./dom.js";
import { updateTimes } from "./format.js";
import { drawHeader, sections } from "./header.js";
import { overviewPage } from "./overview-page.js";
import { button, card, empty, heading } from "./parts.js";
import { pipelinePage } from "./pipeline-page.js";
import { pipelinesPage } from "./pipelines-page.js";
import { forgetToken, grant, setGrant, token } from "./session.js";
import { signInPage } from "./sign-in-page.js";
import { taskPage } from "./task-page.js";
import { failedPage, tasksPage } from "./tasks-page.js";

const PAGES = new Map([
  ["overview", overviewPage],
  ["tasks", tasksPage],
  ["tasks/ID", taskPage],
  ["failed", failedPage],
  ["pipelines", pipelinesPage],
  ["pipelines/ID", pipelinePage],
]);
const FRAGMENT = /^#?\/?([^/?]*)(?:\/([^?]*))?\??(.*)$/s;
const TROUBLES = { 400: "That request is not valid", 403: "Your token does not allow this", 404: "Not found" };

const main = document.getElementById("page");
let visit;

async function build(signal) {
  if (!grant) setGrant(await get("whoami"));
  const [, named, id, search] = location.hash.match(FRAGMENT);
  const section = named || sections()[0][0];
  drawHeader(section === "failed" ? "tasks" : section, show);
  const page = PAGES.get(id ? `${section}/ID` : section);
  if (!page) return troublePage({ status: 404, message: "The console has no such page." });
  return page({ id: encodeURIComponent(id), query: Object.fromEntries(new URLSearchParams(search)), signal });
}

function troublePage(error) {
  if (error.status === 401) {
    const refusal = token() && error.message;
    forgetToken();
    drawHeader();
    return signInPage(refusal, show);
  }
  const hint = error.status === 404 && "What has ended is removed after the retention period, and a token sees only its own scope.";
  const onward = error.status in TROUBLES ? h("a", { href: "#/" }, "Go to the start") : button("Try again", show);
  const title = TROUBLES[error.status] ?? "Something went wrong";
  return [heading(title), card(null, empty(error.message, ...[hint, onward].filter(Boolean)))];
}

async function show() {
  visit?.abort();
  visit = new AbortController();
  const { signal } = visit;
  main.setAttribute("aria-busy", "true");
  const content = await build(signal).catch((error) => signal.aborted || troublePage(error));
  if (signal.aborted) return;
  fill(main, content);
  main.setAttribute("aria-busy", "false");
  scrollTo(0, 0);
  (main.querySelector("[autofocus]") ?? main).focus({ preventScroll: true });
}

addEventListener("hashchange", show);
setInterval(updateTimes, 1000);
show();
