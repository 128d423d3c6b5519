import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    include: [process.env.BENCH ? "bench/*.test.ts" : "*.test.ts"],
    globalSetup: "app/build.ts",
    // One worker with one browser: more only compete for the same cores.
    isolate: false,
    fileParallelism: false,
    testTimeout: 120_000,
    hookTimeout: 120_000,
    expect: { poll: { timeout: 30_000, interval: 25 } },
  },
});
