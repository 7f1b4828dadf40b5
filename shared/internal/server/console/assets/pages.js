// The pages, by the path in the URL's fragment.

import { failuresPage } from "./failures-page.js";
import { hookPage, hooksPage } from "./hooks-page.js";
import { limitPage, limitsPage } from "./limits-page.js";
import { overviewPage } from "./overview-page.js";
import { pipelinePage } from "./pipeline-page.js";
import { pipelinesPage } from "./pipelines-page.js";
import { schedulePage, schedulesPage } from "./schedules-page.js";
import { searchPage } from "./search-page.js";
import { taskPage } from "./task-page.js";
import { failedPage, tasksPage } from "./tasks-page.js";

export const PAGES = new Map([
  ["overview", overviewPage],
  ["tasks", tasksPage],
  ["tasks/ID", taskPage],
  ["failed", failedPage],
  ["failures", failuresPage],
  ["schedules", schedulesPage],
  ["schedules/ID", schedulePage],
  ["limits", limitsPage],
  ["limits/ID", limitPage],
  ["hooks", hooksPage],
  ["hooks/ID", hookPage],
  ["pipelines", pipelinesPage],
  ["pipelines/ID", pipelinePage],
  ["search", searchPage],
]);
