export { type FollowOptions, followRun } from "../transport/client/follow-run.js";
