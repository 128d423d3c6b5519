import { defineConfig } from "vitest/config";

export default defineConfig({
  test: { fileParallelism: false, testTimeout: 600_000, expect: { poll: { timeout: 60_000 } } },
});
