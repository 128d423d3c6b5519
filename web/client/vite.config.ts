import { defineConfig } from "vite";

export default defineConfig({
  build: {
    lib: { entry: { action: "src/action.ts", client: "src/client.ts" }, formats: ["es"] },
    minify: false,
    cssMinify: true,
    // The first versions with `light-dark()`, which cannot be lowered inside a shadow root.
    cssTarget: ["chrome123", "firefox120", "safari17.5"],
    rolldownOptions: {
      external: (id) => /^[@\w]/.test(id) && !id.includes(".css") && !id.startsWith("src/"),
      // A file for each module, so that an app's bundler drops what the app does not import.
      output: { preserveModules: true, preserveModulesRoot: "src", banner: '"use client";' },
    },
  },
});
