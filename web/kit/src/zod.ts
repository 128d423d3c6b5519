// For an app that has not installed zod.
export * from "zod";
export { default } from "zod";
