import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    include: ["test/*.test.ts"],
    testTimeout: 60_000,
    silent: "passed-only",
    // The tests run the compiled package, as Node loads it for a user.
    server: { deps: { external: [/\/dist\//] } },
  },
});
