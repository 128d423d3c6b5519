import { execFile } from "node:child_process";
import { cpSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { gzipSync } from "node:zlib";
import { expect, onTestFinished, test } from "vitest";
import { chatOn, textOf } from "./drop-in.ts";
import { binary, newPage, REPOSITORY, signIn, startServer, startSite } from "./harness/index.ts";

const versionOf = (name) => `${name}@${createRequire(import.meta.url)(`${name}/package.json`).version}`;

test("the packed tarball, in a new Vite app on React 18: typed, server-rendered, working and small", {
  timeout: 600_000,
}, async () => {
  const { server, model } = await startServer();
  const app = mkdtempSync(join(tmpdir(), "new-app-"));
  onTestFinished(() => rmSync(app, { recursive: true }));
  const env = Object.fromEntries(
    Object.entries(process.env).filter(([name]) => !/^(NODE_ENV|npm_config_(local_prefix|workspace))/.test(name)),
  );
  const run = (program, ...args) =>
    promisify(execFile)(program, args, { cwd: app, env }).catch((error) =>
      Promise.reject(new Error(error.message + error.stdout)),
    );

  cpSync(join(import.meta.dirname, "new-app"), app, { recursive: true });
  writeFileSync(join(app, "package.json"), '{"type": "module"}');
  const tarball = (await run("npm", "pack", "--silent", join(REPOSITORY, "web/client"))).stdout.trim();
  const react = ["react@18", "react-dom@18", "@types/react@18", "@types/react-dom@18"];
  await run("npm", "install", "--prefer-offline", `./${tarball}`, ...react, versionOf("vite"), versionOf("typescript"));

  writeFileSync(join(app, "src/actions.d.ts"), (await run(binary("notes"), "types")).stdout);
  await run("npx", "tsc");

  await run("npx", "vite", "build");
  await run("npx", "vite", "build", "--ssr", "src/server.tsx", "--outDir", "ssr");
  const rendered = await run("node", "ssr/server.js");
  expect(rendered.stderr).toBe("");
  expect(rendered.stdout).toContain("<h1>My app</h1>");
  const html = join(app, "dist/index.html");
  writeFileSync(html, readFileSync(html, "utf8").replace("<!--app-->", rendered.stdout));

  const site = await startSite(join(app, "dist"), () => server.url);
  onTestFinished(site.close);
  const { page, say, until } = chatOn(await newPage());
  const loaded = new Set();
  page.on("request", (request) => loaded.add(/assets\/(?!react).*/.exec(request.url())?.[0]));
  await signIn(page.context(), await server.register());
  await page.goto(site.url);
  model.reply({ tool: "add-note", input: { text: "It works" } });
  model.reply("**Done.**");
  await say("Add a note");
  await until();
  await textOf(page.getByRole("main").getByRole("list")).toBe("It works");
  // With the sidebar saved as open and a thread in it, hydration must still match the server's page.
  await page.reload();
  await until();

  const sizes = [...loaded].filter(Boolean).map((path) => gzipSync(readFileSync(join(app, "dist", path))).length);
  const bytes = sizes.reduce((a, b) => a + b);
  console.info(`The sidebar, a working chat and the action hooks: ${bytes} bytes gzipped besides React`);
  expect(bytes).toBeLessThanOrEqual(65_000);
});
