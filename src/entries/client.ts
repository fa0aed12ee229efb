export { type FollowOptions, followRun } from "../transport/client/follow-run.js";
export * from "./common-types.js";
