export { type FollowOptions, followRun } from "./follow-run.js";
