// The manual's examples, compiled and run outside the checkout on the installed package.

import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { CHECKOUT, dev, node, PACKAGE } from "./support.js";

const page = readFileSync(join(CHECKOUT, "docs/typescript.md"), "utf8");
const examples = new Map([...page.matchAll(/```ts\n\/\/ (\S+)\.ts\n(.*?)```/gs)].map(([, name, code]) => [name, code]));
const { url, folder } = await dev();

function inProject(command: string, ...args: string[]): string {
  try {
    return execFileSync(command, args, { cwd: folder, encoding: "utf8" }).trim();
  } catch (error) {
    throw new Error(`${command} failed: ${(error as { stdout: string }).stdout}`);
  }
}

writeFileSync(join(folder, "package.json"), '{"type":"module"}');
const archive = inProject("npm", "pack", "--ignore-scripts", "--silent", PACKAGE);
inProject("npm", "install", "--offline", "--no-audit", "--no-fund", "--silent", `./${archive}`);
for (const [name, code] of examples) writeFileSync(join(folder, `${name}.ts`), code);
const compilerOptions = {
  strict: true,
  module: "nodenext",
  target: "es2022",
  types: ["node"],
  typeRoots: [join(PACKAGE, "node_modules/@types")],
};
writeFileSync(join(folder, "tsconfig.json"), JSON.stringify({ compilerOptions }));
inProject(join(PACKAGE, "node_modules/.bin/tsc"));

const start = (name: string) => node([join(folder, `${name}.js`)], { ERRAND_URL: url });

test("the manual names the archive", () => {
  expect(page).toContain(`dist/${archive}`);
});

test.each([
  ["exports", "submit-export"],
  ["serve-orders", "submit-order"],
])("%s serves %s, which prints what its comment says", async (worker, client) => {
  start(worker);
  const { stdout, stderr } = await start(client).ended;
  expect(stdout.trim(), stderr).toBe(examples.get(client)?.match(/console\.log\(.*\); \/\/ (.*)/)?.[1]);
});

test("the unit tests pass", async () => {
  expect(await start("orders.test").ended).toMatchObject({ status: 0, stdout: expect.stringMatching(/pass 2/) });
});
