import { fileURLToPath } from "node:url";
import { gzipSync } from "node:zlib";
import { build, defaultClientConditions, defineConfig, type Plugin } from "vite";

/** The server sends these as they are, so it compresses nothing itself. */
const precompress: Plugin = {
  name: "precompress",
  async writeBundle({ dir }, bundle) {
    for (const name of Object.keys(bundle).filter((name) => /\.(js|css)$/.test(name)))
      await this.fs.writeFile(`${dir}/${name}.gz`, gzipSync(await this.fs.readFile(`${dir}/${name}`), { level: 9 }));
  },
};

/** The one script that MCP Apps hosts are sent. It can load nothing, so it shares no chunk with the console. */
const mcpView: Plugin = {
  name: "mcp-view",
  async writeBundle({ dir }) {
    const entry = fileURLToPath(new URL("../client/src/mcp/view.tsx", import.meta.url));
    await build({
      configFile: false,
      logLevel: "error",
      define: { "process.env.NODE_ENV": '"production"' },
      oxc: { jsx: { development: false } },
      build: {
        outDir: `${dir}/assets`,
        emptyOutDir: false,
        cssTarget: "chrome123",
        lib: { entry, name: "view", formats: ["iife"], fileName: () => "mcp-view.js" },
      },
    });
  },
};

export default defineConfig({
  plugins: [precompress, mcpView],
  resolve: { conditions: ["switchboard-source", ...defaultClientConditions] },
  build: {
    // The content security policy allows no font from a `data:` address.
    assetsInlineLimit: 0,
    chunkSizeWarningLimit: 800,
    reportCompressedSize: false,
    // The first versions with `light-dark()`.
    cssTarget: ["chrome123", "firefox120", "safari17.5"],
    rolldownOptions: { checks: { moduleLevelDirective: false } },
  },
});
