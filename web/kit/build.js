// Builds the kit: adapter/ serves TypeScript actions, apps/ and starter/ are templates, and project/ goes with them.

import { execFileSync } from "node:child_process";
import { cpSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { parseArgs } from "node:util";
import { build, defaultClientConditions, defaultServerConditions } from "vite";

const here = import.meta.dirname;
const apps = join(here, "../../examples/company/apps");
const { values } = parseArgs({ options: { outDir: { type: "string" }, emptyOutDir: { type: "boolean" } } });
const out = resolve(here, values.outDir ?? "dist");
rmSync(out, { recursive: true, force: true });

await build({
  root: here,
  configFile: false,
  logLevel: "warn",
  ssr: { noExternal: true, resolve: { conditions: ["switchboard-source", ...defaultServerConditions] } },
  build: {
    ssr: true,
    outDir: join(out, "adapter"),
    emptyOutDir: true,
    rolldownOptions: {
      input: { serve: "src/serve.ts", hooks: "src/hooks.ts", zod: "src/zod.ts", action: "../client/src/action.ts" },
      output: { entryFileNames: "[name].mjs", chunkFileNames: "[name]-[hash].mjs" },
    },
  },
});

const inbox = join(out, "apps/mail/dist");
cpSync(apps, join(out, "apps"), { recursive: true, filter: (path) => !/\/(dist|node_modules)$/.test(path) });
await build({
  root: join(apps, "mail/ui"),
  base: "./",
  configFile: false,
  logLevel: "warn",
  resolve: { conditions: ["switchboard-source", ...defaultClientConditions] },
  plugins: [
    {
      name: "packages-of-this-workspace",
      enforce: "pre",
      resolveId(id, importer) {
        if (importer?.startsWith(apps) && /^[@\w]/.test(id)) return this.resolve(id, join(here, "build.js"));
      },
    },
  ],
  build: {
    outDir: inbox,
    emptyOutDir: true,
    cssTarget: ["chrome123", "firefox120", "safari17.5"],
    chunkSizeWarningLimit: 800,
    rolldownOptions: { checks: { moduleLevelDirective: false } },
  },
});
// Cargo's build changes nothing in the example.
if (!values.outDir) {
  rmSync(join(apps, "mail/dist"), { recursive: true, force: true });
  cpSync(inbox, join(apps, "mail/dist"), { recursive: true });
}
cpSync(join(here, "starter"), join(out, "starter"), { recursive: true });

// The npm package is not published, so a new workspace gets a copy of it.
const client = join(here, "../client");
if (values.outDir) execFileSync("npm", ["run", "build"], { cwd: client, stdio: "inherit" });
for (const name of ["dist", "package.json", "LICENSE"])
  cpSync(join(client, name), join(out, "project/vendor/switchboard-agent", name), { recursive: true });

/** @type {(folder: string) => { dependencies: Record<string, string>; devDependencies: Record<string, string> }} */
const manifest = (folder) => JSON.parse(readFileSync(join(here, folder, "package.json"), "utf8"));
/** @type {(name: string, content: object) => void} */
const writeProject = (name, content) =>
  writeFileSync(join(out, "project", name), `${JSON.stringify(content, null, 2)}\n`);
const tools = Object.entries(manifest("..").devDependencies);
writeProject("package.json", {
  private: true,
  type: "module",
  scripts: { check: "tsc --noEmit" },
  dependencies: { "switchboard-agent": "file:vendor/switchboard-agent", zod: manifest(".").dependencies.zod },
  devDependencies: Object.fromEntries(tools.filter(([name]) => /^(@types\/|react|typescript$|vite$)/.test(name))),
});
writeProject("tsconfig.json", {
  compilerOptions: {
    strict: true,
    skipLibCheck: true,
    noEmit: true,
    allowImportingTsExtensions: true,
    target: "ES2023",
    module: "preserve",
    jsx: "react-jsx",
    types: ["node", "vite/client"],
  },
  include: ["apps"],
  exclude: ["apps/*/dist"],
});
