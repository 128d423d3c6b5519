import { fileURLToPath } from "node:url";
import { build } from "vite";

/** Builds the test app once for the whole run, on the package as `npm run build` left it. */
export async function setup(): Promise<void> {
  const root = fileURLToPath(new URL(".", import.meta.url));
  await build({ root, configFile: false, logLevel: "error", build: { cssTarget: "chrome123" } });
}
