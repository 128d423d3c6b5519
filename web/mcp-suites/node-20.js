// The suite imports `globSync`, which came with Node 22, for a report that is not run here.
import { register } from "node:module";

const module = (source) => `data:text/javascript,${encodeURIComponent(source)}`;
const fs = module('export * from "node:fs"; export const globSync = undefined;');

register(
  module(`export const resolve = (name, context, next) =>
    next(name === "fs" && context.parentURL?.endsWith("conformance/dist/index.js") ? ${JSON.stringify(fs)} : name, context);`),
);
