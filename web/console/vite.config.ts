import { gzipSync } from "node:zlib";
import { defaultClientConditions, defineConfig, type Plugin } from "vite";

/** The server sends these as they are, so it compresses nothing itself. */
const precompress: Plugin = {
  name: "precompress",
  async writeBundle({ dir }, bundle) {
    for (const name of Object.keys(bundle).filter((name) => /\.(js|css)$/.test(name)))
      await this.fs.writeFile(`${dir}/${name}.gz`, gzipSync(await this.fs.readFile(`${dir}/${name}`), { level: 9 }));
  },
};

export default defineConfig({
  plugins: [precompress],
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
