import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    include: ["test/*.test.ts"],
    testTimeout: 60_000,
    maxWorkers: 5, // The tests mostly wait, so the files run side by side however few the cores.
    silent: "passed-only",
    // The tests run the compiled package, as Node loads it for a user.
    server: { deps: { external: [/\/dist\//] } },
  },
});
